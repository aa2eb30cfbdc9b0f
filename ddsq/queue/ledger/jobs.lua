-- CPU jobs, each under its own lease, and the work that a campaign's progress calls for.

local REPLIES_LAST_SEC = 86400

local function add_jobs(a)
  for _, job in ipairs(a.jobs) do
    job.campaign, job.batch = a.campaign, a.batch
    add_job(job.id, job, 2 + call('INCR', key('jobs:added')) / 1e3)
    if a.campaign then call('SADD', campaign_key(a.campaign, 'training'), job.id) end
  end
end

-- A tuning campaign is planned after every result; an adaptive one after half a batch, as its own tests run low.
local function needs_plan(name)
  if setting(name, 'state') ~= 'running' then return false end
  local changes, planned_at = tonumber(setting(name, 'changes')), tonumber(setting(name, 'planned_at'))
  if is_tuning(name) then return changes ~= planned_at end
  local half, todo = number(campaign_key(name), 'batch') / 2, campaign_key(name, 'todo')
  return half > 0 and changes >= (planned_at or 0) + half
    and call('ZCOUNT', todo, 0, '(' .. STAND_IN) <= half + 1 and call('ZCOUNT', todo, STAND_IN, '+inf') > 0
end

local function needs_finishing(name)
  local busy = call('EXISTS', campaign_key(name, 'todo'), campaign_key(name, 'unstored'), campaign_key(name, 'training'))
  return busy == 0 and not is_tuning(name) and setting(name, 'changes') ~= setting(name, 'trained')
end

function ops.count_due()
  for _, name in ipairs(call('SMEMBERS', key('campaigns'))) do
    if needs_plan(name) then
      add_campaign_job('plan', name, 1)
    elseif needs_finishing(name) then
      add_campaign_job('finish', name, 1)
    end
  end
  return call('ZCOUNT', key('jobs:due'), '-inf', now)
end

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
  if not setting(a.campaign, 'spec') then return end
  add_jobs(a)
  call('HSET', campaign_key(a.campaign), 'trained', a.changes)
  call('HDEL', campaign_key(a.campaign), 'cpu_error')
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

function ops.defer_job(a)
  if call('HEXISTS', key('jobs'), a.id) == 0 then return end
  local errors = call('HINCRBY', key('jobs:errors'), a.id, 1)
  call('ZADD', key('jobs:due'), now + math.min(errors, 12) * a.lease / 12, a.id)
  call('HDEL', key('jobs:claims'), a.id)
  local troubled_job = setting(a.campaign, 'troubled_job')
  if not troubled_job or call('HEXISTS', key('jobs'), troubled_job) == 0 then
    notify(setting(a.campaign, 'testbed'), a.campaign .. ' cannot store its results', a.trouble)
  end
  call('HSET', campaign_key(a.campaign), 'troubled_job', a.id, 'job_trouble', a.trouble)
end

function ops.finish_job(a)
  local job = call('HGET', key('jobs'), a.id)
  if not job then return end
  job = cjson.decode(job)
  remove_job(a.id)
  if job.batch then
    call('RPUSH', key('replies', job.batch), ARGV[3])
    call('EXPIRE', key('replies', job.batch), REPLIES_LAST_SEC)
  elseif setting(job.campaign, 'spec') then
    call('SREM', campaign_key(job.campaign, 'training'), a.id)
    if a.error then call('HSET', campaign_key(job.campaign), 'cpu_error', a.error) end
  end
end
