# One image for the CPU workers, Flower and the testbed worker. Build it from the repository's root.
FROM python:3.12-slim

RUN apt-get update \
 && apt-get install -y --no-install-recommends openssh-client curl \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home --uid 1000 ddsq \
 && install -d -o ddsq -g ddsq /srv/ddsq

COPY pyproject.toml constraints.txt README.md LICENSE /src/
COPY ddsq /src/ddsq
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src && rm -r /src

USER ddsq
WORKDIR /srv/ddsq
CMD ["ddsq", "--help"]
