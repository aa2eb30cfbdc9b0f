-- Submitting, steering and reading campaigns.

local function announce_end(name)
  if call('ZCARD', C(name, 'todo')) > 0 then return end
  local failed = call('HLEN', C(name, 'failed'))
  announce(call('HGET', C(name), 'testbed'), name .. ' has finished measuring',
    (call('HLEN', C(name, 'ended')) - failed) .. ' tests done, ' .. failed .. ' failed.')
end

local function stop_early(name, why)
  call('ZREMRANGEBYSCORE', C(name, 'todo'), 0, '+inf')
  call('HSET', C(name), 'stopped_early', why)
end

local function running_test(name)
  local lease = fields(T(call('HGET', C(name), 'testbed')))
  if lease.campaign == name and tonumber(lease.expires) > now then return lease end
end

local function reopen(name, test)
  for _, part in ipairs({ 'ended', 'failed', 'attempts', 'strikes' }) do call('HDEL', C(name, part), test) end
  call('SREM', C(name, 'unstored'), test)
end

-- The producer has put the tests in a scratch key, and read from the store what has ended.
function ops.submit(a)
  local name, todo, scratch = a.name, C(a.name, 'todo'), key('scratch', a.scratch)
  if call('ZCARD', scratch) ~= a.tests then return false end
  if call('SADD', key('campaigns'), name) == 1 then
    call('HSET', C(name), 'state', 'running', 'submitted', now, 'busy_sec', a.busy_sec,
      'changes', math.min(1, #a.done), 'trained', 0, 'runs', 0, 'run_sec', 0)
  elseif a.purpose == 'register' or (a.purpose == 'restore' and call('HGET', C(name), 'spec') ~= a.settings.spec) then
    return true
  end
  call('SREM', T(call('HGET', C(name), 'testbed') or '', 'campaigns'), name)
  for field, value in pairs(a.settings) do call('HSET', C(name), field, value) end
  call('SADD', T(a.settings.testbed, 'campaigns'), name)
  if a.purpose ~= 'restore' then
    call('HDEL', C(name), 'stopped_early', 'attended_until')
    if a.attended then call('HSET', C(name), 'attended_until', now + a.lease) end
    if call('HGET', C(name), 'state') == 'cancelled' then call('HSET', C(name), 'state', 'running') end
  end
  if a.purpose == 'submit' and not a.verified then
    add_job('restore:' .. name, { kind = 'restore', arguments = cjson.encode({ name = name }), campaign = name }, -1)
  end

  for test, token in pairs(a.lost) do
    if call('HGET', C(name, 'ended'), test) == token and call('EXISTS', key('run', token)) == 0 then
      reopen(name, test)
    end
  end
  for _, test in ipairs(a.done) do
    if call('HDEL', C(name, 'failed'), test) + call('HSETNX', C(name, 'ended'), test, STORED) > 0 then
      call('HINCRBY', C(name), 'changes', 1)
    end
  end
  for test, reason in pairs(a.failed) do
    if call('HSETNX', C(name, 'ended'), test, STORED) == 1 then call('HSET', C(name, 'failed'), test, reason) end
  end
  for _, test in ipairs(call('HKEYS', C(name, 'ended'))) do call('ZREM', scratch, test) end
  for _, test in ipairs(call('ZRANGEBYSCORE', todo, '-inf', URGENT)) do call('ZADD', scratch, URGENT, test) end
  call('UNLINK', todo)
  if call('EXISTS', scratch) == 1 then
    call('RENAME', scratch, todo)
    call('PERSIST', todo)
  end
  local budget = tonumber(a.settings.budget_sec)
  if budget > 0 and number(C(name), 'busy_sec') >= budget then stop_early(name, 'its hours are used up') end
  return true
end

function ops.names() return call('SMEMBERS', key('campaigns')) end
function ops.spec(a) return call('HGET', C(a.name), 'spec') end
function ops.ended(a) return fields(C(a.name, 'ended')) end
function ops.failed(a) return fields(C(a.name, 'failed')) end
function ops.planned(a) return call('ZRANGEBYSCORE', C(a.name, 'todo'), '-inf', '(' .. RESERVE) end
function ops.set_state(a) call('HSET', C(a.name), 'state', a.state) end

function ops.attend(a)
  call('HSET', C(a.name), 'attended_until', a.leaving and 0 or now + a.lease)
end

function ops.awaited(a)
  local count = 0
  for _, test in ipairs(a.tests) do
    if call('HGET', C(a.name, 'ended'), test) ~= STORED then count = count + 1 end
  end
  return count
end

function ops.hurry(a)
  for _, test in ipairs(a.tests) do
    if call('HEXISTS', C(a.name, 'ended'), test) == 0 then call('ZADD', C(a.name, 'todo'), URGENT, test) end
  end
end

function ops.retry(a)
  for _, test in ipairs(a.tests) do
    if call('HEXISTS', C(a.name, 'failed'), test) == 1 then
      reopen(a.name, test)
      call('ZADD', C(a.name, 'todo'), 0, test)
    end
  end
end

function ops.status(a)
  local name = a.name
  local status = fields(C(name))
  if not status.testbed then return false end
  local testbed = fields(T(status.testbed))
  local lease = running_test(name)
  status.spec = nil
  status.failed = call('HLEN', C(name, 'failed'))
  status.done = call('HLEN', C(name, 'ended')) - status.failed
  status.remaining = call('ZCARD', C(name, 'todo'))
  status.reserve = call('ZCOUNT', C(name, 'todo'), RESERVE, '+inf')
  status.unstored = call('SCARD', C(name, 'unstored'))
  status.training = call('SCARD', C(name, 'training'))
  status.untrained = status.trained ~= status.changes
  status.unattended = tonumber(status.attended_until or now) < now
  status.recent = call('LRANGE', C(name, 'recent'), 0, -1)
  status.faults, status.trouble, status.health = tonumber(testbed.faults), testbed.trouble, testbed.health
  status.testbed_workers = live_workers('testbed.' .. status.testbed, a.lease)
  status.cpu_workers = live_workers('cpu', a.lease)
  if lease then
    status.current = { test = lease.test, phase = lease.phase, seconds = now - lease.since }
  elseif testbed.campaign and tonumber(testbed.expires) > now then
    status.behind = testbed.campaign
  end
  return status
end

-- The planner's tests take the places of the last stand-ins, so the budget stays as it was.
function ops.planned_batch(a)
  local name, todo = a.name, C(a.name, 'todo')
  if a.error then call('HSET', C(name), 'error', a.error) end
  call('HSET', C(name), 'planned_at', a.changes)
  if a.goal_met and call('ZCARD', todo) > 0 then
    stop_early(name, 'it has reached its goal')
    if not running_test(name) then announce_end(name) end
    return
  end
  for _, test in ipairs(a.tests) do
    local last = call('ZREVRANGEBYSCORE', todo, '+inf', RESERVE, 'LIMIT', 0, 1)[1]
    if last and call('HEXISTS', C(name, 'ended'), test) == 0 then
      if not call('ZSCORE', todo, test) then call('ZREM', todo, last) end
      call('ZADD', todo, TO_THE_BACK / 2 + call('HINCRBY', C(name), 'planned', 1), test)
    end
  end
end
