FROM redis:8

RUN install -d -o redis -g redis /srv/redis
COPY --chmod=755 workers/redis/start-redis /usr/local/bin/start-redis

USER redis
WORKDIR /srv/redis
ENTRYPOINT []
CMD ["start-redis"]
