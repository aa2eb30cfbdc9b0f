-- The way of a finished run from the testbed worker's disk to the store.

local UNFINISHED_UPLOAD_LASTS_SEC = 600

function ops.next_step(a)
  if call('SISMEMBER', key('settled'), a.token) == 1 then return 'drop' end
  if not setting(a.campaign, 'spec') then return 'unknown' end
  if not a.retried then
    local accepted = call('HGET', campaign_key(a.campaign, 'ended'), a.test)
    if not accepted then return 'offer' end
    if accepted ~= a.token then return 'drop' end
  end
  if call('HEXISTS', key('backlog'), a.token) == 1 then return 'wait' end
  local backlog = 0
  for _, size in ipairs(call('HVALS', key('backlog'))) do backlog = backlog + size end
  if backlog > 0 and backlog + a.size > a.backlog_cap then return 'full' end
  return 'upload'
end

-- The first run to be offered for a test is its result. The endpoints have vouched that it ran alone.
function ops.offer(a)
  local name, test = a.campaign, a.test
  if ops.next_step(a) ~= 'offer' then return end
  if setting(name, 'testbed') ~= a.testbed then return ops.settle(a) end
  if not call('ZSCORE', campaign_key(name, 'todo'), test) then
    call('SADD', campaign_key(name, 'unasked'), test)
    -- It takes the place of the same test under today's id or, in an adaptive campaign's budget, of the last.
    local replaced = a.id_today
    if setting(name, 'method') == 'adaptive' and not call('ZSCORE', campaign_key(name, 'todo'), replaced) then
      replaced = call('ZREVRANGEBYSCORE', campaign_key(name, 'todo'), '+inf', 0, 'LIMIT', 0, 1)[1] or replaced
    end
    dequeue(name, replaced)
  end
  dequeue(name, test)
  call('HSET', campaign_key(name, 'ended'), test, a.token)
  call('HSET', campaign_key(name, 'unstored'), test, a.description)
  call('HINCRBY', campaign_key(name), 'runs', 1)
  count_time(name, a.seconds)
  if a.failure then give_up(name, test, a.failure) else clear_failures(name, test) end
  notify_if_finished(name)
end

function ops.append_chunk(a)
  local run = key('run', a.token)
  if call('HEXISTS', key('backlog'), a.token) == 1 or call('SISMEMBER', key('settled'), a.token) == 1 then
    return a.chunks
  end
  if call('LLEN', run) == a.index then call('RPUSH', run, ARGV[3]) end
  local held = call('LLEN', run)
  call('EXPIRE', run, UNFINISHED_UPLOAD_LASTS_SEC)
  if held == a.chunks then
    call('PERSIST', run)
    call('HSET', key('backlog'), a.token, a.size)
    local arguments = cjson.encode({ name = a.campaign, test = a.test, token = a.token, retried = a.retried })
    local job = { kind = 'summarise', arguments = arguments, campaign = a.campaign, token = a.token }
    add_job('summarise:' .. a.token, job, 0)
  end
  return held
end

function ops.settle(a)
  remove_run(a.token)
  call('SADD', key('settled'), a.token)
end

function ops.stored(a)
  local name = a.campaign
  ops.settle(a)
  if call('HGET', campaign_key(name, 'ended'), a.test) ~= a.token then return end
  call('HSET', campaign_key(name, 'ended'), a.test, STORED)
  call('HDEL', campaign_key(name, 'unstored'), a.test)
  call('HINCRBY', campaign_key(name), 'changes', 1)
  -- It was not queued under this id. Whether it is one of the campaign's tests, its columns will tell.
  if call('SREM', campaign_key(name, 'unasked'), a.test) == 1 then add_campaign_job('restore', name, -1) end
  if a.failure and call('SISMEMBER', campaign_key(name, 'failed'), a.test) == 0 then give_up(name, a.test, a.failure) end
end

function ops.run_again(a)
  local name, test = a.campaign, a.test
  ops.settle(a)
  if call('HGET', campaign_key(name, 'ended'), test) ~= a.token then return end
  call('HSET', campaign_key(name, 'tests'), test, call('HGET', campaign_key(name, 'unstored'), test))
  call('ZADD', campaign_key(name, 'todo'), 0, test)
  reopen(name, test)
  call('HSET', campaign_key(name, 'attempts'), test, a.attempts)
  note_failure(name, test, a.reason, now)
  ring('testbed.' .. setting(name, 'testbed'))
end
