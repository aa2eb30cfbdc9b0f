-- CPU jobs, each under its own lease, and the work that a campaign's progress calls for.

local REPLIES_LAST_SEC = 86400

local function add_jobs(a)
  for _, job in ipairs(a.jobs) do
    job.campaign, job.batch = a.campaign, a.batch
    add_job(job.id, job, 2 + call('INCR', key('jobs:added')) / 1e3)
    if a.campaign then call('SADD', C(a.campaign, 'training'), job.id) end
  end
end

local function remove_job(id)
  call('ZREM', key('jobs:due'), id)
  call('HDEL', key('jobs:claims'), id)
  call('HDEL', key('jobs'), id)
end

local function follow_up(name)
  local c = call('HMGET', C(name), 'changes', 'trained', 'batch', 'planned_at', 'state')
  local changes, half, todo = tonumber(c[1]), tonumber(c[3]) / 2, C(name, 'todo')
  local kind
  if call('EXISTS', todo, C(name, 'unstored'), C(name, 'training')) == 0 then
    kind = c[1] ~= c[2] and 'finish'
  elseif half > 0 and c[5] == 'running' and changes >= (tonumber(c[4]) or 0) + half then
    local low = call('ZCOUNT', todo, 0, '(' .. RESERVE) <= half + 1
    kind = low and call('ZCOUNT', todo, RESERVE, '+inf') > 0 and 'plan'
  end
  if kind then
    local arguments = cjson.encode({ name = name, changes = changes })
    add_job(kind .. ':' .. name, { kind = kind, arguments = arguments, campaign = name }, 1)
  end
end

-- Also queues the planning and training that have become due.
function ops.count_jobs()
  for _, name in ipairs(call('SMEMBERS', key('campaigns'))) do follow_up(name) end
  return call('ZCOUNT', key('jobs:due'), '-inf', now)
end

-- The mark shows the caller whether Redis still knows its batch.
function ops.add_batch(a)
  add_jobs(a)
  call('SET', key('batch', a.batch), 1, 'EX', REPLIES_LAST_SEC)
end

function ops.has_batch(a) return call('EXISTS', key('batch', a.batch)) == 1 end

function ops.drop_batch(a)
  for _, id in ipairs(a.ids) do remove_job(id) end
  call('DEL', key('batch', a.batch), key('replies', a.batch))
end

function ops.start_training(a)
  add_jobs(a)
  call('HSET', C(a.campaign), 'trained', a.changes)
  call('HDEL', C(a.campaign), 'cpu_error')
end

function ops.claim_job(a)
  local id = call('ZRANGEBYSCORE', key('jobs:due'), '-inf', now, 'LIMIT', 0, 1)[1]
  if not id then return false end
  call('ZADD', key('jobs:due'), now + a.lease, id)
  local job = cjson.decode(call('HGET', key('jobs'), id))
  job.id, job.claims = id, call('HINCRBY', key('jobs:claims'), id, 1)
  return job
end

function ops.renew_job(a) call('ZADD', key('jobs:due'), 'XX', now + a.lease, a.id) end

-- The store is in trouble, not the job: it is tried again for as long as that takes.
function ops.defer_job(a)
  call('ZADD', key('jobs:due'), 'XX', now + a.lease / 3, a.id)
  call('HDEL', key('jobs:claims'), a.id)
  if call('EXISTS', C(a.campaign)) == 1 and call('HSET', C(a.campaign), 'store_trouble', a.error) == 1 then
    announce(call('HGET', C(a.campaign), 'testbed'), a.campaign .. ' cannot use its store', a.error)
  end
end

-- A job may run twice; the first to finish answers.
function ops.finish_job(a)
  local job = call('HGET', key('jobs'), a.id)
  if not job then return end
  job = cjson.decode(job)
  remove_job(a.id)
  if job.batch then
    call('RPUSH', key('replies', job.batch), ARGV[3])
    call('EXPIRE', key('replies', job.batch), REPLIES_LAST_SEC)
  else
    call('SREM', C(job.campaign, 'training'), a.id)
    call('HDEL', C(job.campaign), 'store_trouble')
    if a.error then call('HSET', C(job.campaign), 'cpu_error', a.error) end
  end
end
