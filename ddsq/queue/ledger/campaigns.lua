-- Submitting and steering campaigns.

local function reopen(name, test)
  call('HDEL', campaign_key(name, 'ended'), test)
  call('HDEL', campaign_key(name, 'unstored'), test)
  clear_failures(name, test)
end

local function resume(name)
  call('HSET', campaign_key(name), 'state', 'running')
  call('HDEL', campaign_key(name), 'halted', 'refusals_in_a_row', 'planned_at')
  ring('testbed.' .. setting(name, 'testbed'))
end

local function move(from, to)
  call('UNLINK', to)
  if call('EXISTS', from) == 1 then
    call('RENAME', from, to)
    call('PERSIST', to)
  end
end

local function record_ended(name, a)
  local ended = campaign_key(name, 'ended')
  for test, token in pairs(a.forget) do
    if call('HGET', ended, test) == token and call('EXISTS', key('run', token)) == 0 then reopen(name, test) end
  end
  for _, test in ipairs(a.done) do
    if call('SREM', campaign_key(name, 'failed'), test) + call('HSETNX', ended, test, STORED) > 0 then
      clear_failures(name, test)
      call('HINCRBY', campaign_key(name), 'changes', 1)
    end
  end
  for test, reason in pairs(a.failed) do
    if call('HSETNX', ended, test, STORED) == 1 then
      call('SADD', campaign_key(name, 'failed'), test)
      note_failure(name, test, reason, 0)
    end
  end
end

-- The staged tests become the queue, less those that have ended meanwhile. Urgent ones stay.
local function replace_queue(name, staged)
  local todo, tests = campaign_key(name, 'todo'), campaign_key(name, 'tests')
  for _, test in ipairs(call('ZRANGEBYSCORE', todo, '-inf', URGENT)) do
    call('ZADD', staged .. ':todo', URGENT, test)
    call('HSET', staged .. ':tests', test, call('HGET', tests, test))
  end
  move(staged .. ':todo', todo)
  move(staged .. ':tests', tests)
  move(staged .. ':submitted', campaign_key(name, 'submitted'))
  for _, test in ipairs(call('HKEYS', campaign_key(name, 'ended'))) do dequeue(name, test) end
  for _, test in ipairs(call('ZRANGE', campaign_key(name, 'failing'), 0, -1)) do
    local failed = call('SISMEMBER', campaign_key(name, 'failed'), test) == 1
    if not failed and not call('ZSCORE', todo, test) then clear_failures(name, test) end
  end
end

function ops.stage(a)
  local todo, submitted = key('staged', a.staged, 'todo'), key('staged', a.staged, 'submitted')
  local first, ranked = call('RPUSH', submitted, unpack(a.descriptions)) - #a.tests, {}
  for position, test in ipairs(a.tests) do
    local rank = first + position - 1
    if rank >= a.first_stand_in then rank = rank + STAND_IN end
    ranked[2 * position - 1], ranked[2 * position] = string.format('%d', rank), test
  end
  call('ZADD', todo, unpack(ranked))
  call('EXPIRE', todo, 600)
  call('EXPIRE', submitted, 600)
end

function ops.submit(a)
  local name, campaign, staged = a.name, campaign_key(a.name), key('staged', a.staged)
  if call('ZCARD', staged .. ':todo') ~= a.count then return false end
  local spec = setting(name, 'spec')
  if (spec and a.purpose == 'reopen') or (a.purpose == 'restore' and spec ~= a.settings.spec) then
    call('UNLINK', staged .. ':todo', staged .. ':submitted')
    return true
  end
  if spec then
    call('SREM', testbed_key(setting(name, 'testbed'), 'campaigns'), name)
  else
    call('SADD', key('campaigns'), name)
    call('HSET', campaign, 'state', 'running', 'submitted', now, 'busy_sec', a.busy_sec,
      'changes', 0, 'trained', 0, 'runs', 0, 'run_sec', 0)
  end
  for field, value in pairs(a.settings) do call('HSET', campaign, field, value) end
  call('SADD', testbed_key(a.settings.testbed, 'campaigns'), name)
  call('HINCRBY', campaign, 'revision', 1)
  call('HDEL', campaign, 'planned_at', 'plan_finished')
  if a.purpose == 'submit' then
    call('HDEL', campaign, 'stopped_early', 'attended_until', 'note')
    if setting(name, 'state') ~= 'paused' then resume(name) end
  end
  if a.purpose ~= 'restore' and a.attended_sec then call('HSET', campaign, 'attended_until', now + a.attended_sec) end

  -- A run that was accepted while another file was being submitted may not count for this one.
  local raced = spec and spec ~= a.settings.spec and number(campaign, 'runs') ~= a.runs_seen
  if a.unverified or raced then add_campaign_job('restore', name, -1) end
  record_ended(name, a)
  replace_queue(name, staged)
  if a.trained then call('HSET', campaign, 'trained', setting(name, 'changes')) end
  if a.plan_finished then call('HSET', campaign, 'plan_finished', 1) end
  local budget = tonumber(a.settings.budget_sec)
  if budget > 0 and number(campaign, 'busy_sec') >= budget then stop_early(name, 'its hours are used up') end
  return true
end

function ops.names() return call('SMEMBERS', key('campaigns')) end
function ops.spec(a) return setting(a.name, 'spec') end

function ops.ended(a)
  local tokens, unstored = fields(campaign_key(a.name, 'ended')), {}
  for test, description in pairs(fields(campaign_key(a.name, 'unstored'))) do
    unstored[test] = { description, call('EXISTS', key('run', tokens[test])) == 1 }
  end
  return { tokens = tokens, unstored = unstored, runs = number(campaign_key(a.name), 'runs') }
end

function ops.failures(a)
  local reasons = {}
  for _, test in ipairs(call('SMEMBERS', campaign_key(a.name, 'failed'))) do
    reasons[test] = call('HGET', campaign_key(a.name, 'reasons'), test)
  end
  return reasons
end

function ops.set_state(a)
  if a.state == 'running' then resume(a.name) else call('HSET', campaign_key(a.name), 'state', a.state) end
end

function ops.attend(a)
  if setting(a.name, 'spec') then call('HSET', campaign_key(a.name), 'attended_until', now + a.seconds) end
end

function ops.retry(a)
  for test, description in pairs(a.tests) do
    if call('SISMEMBER', campaign_key(a.name, 'failed'), test) == 1 then
      reopen(a.name, test)
      call('ZADD', campaign_key(a.name, 'todo'), 0, test)
      call('HSET', campaign_key(a.name, 'tests'), test, description)
    end
  end
  call('HDEL', campaign_key(a.name), 'plan_finished')
end

local function unlist(name)
  call('SREM', key('campaigns'), name)
  call('SREM', testbed_key(setting(name, 'testbed'), 'campaigns'), name)
  for id, job in pairs(fields(key('jobs'))) do
    job = cjson.decode(job)
    if job.campaign == name then
      remove_job(id)
      if job.token then ops.settle({ token = job.token }) end
    end
  end
  if call('DEL', campaign_key(name, 'training')) == 1 then call('HSET', campaign_key(name), 'trained', -1) end
end

function ops.forget(a)
  if not setting(a.name, 'spec') then return end
  unlist(a.name)
  for _, test in ipairs(call('HKEYS', campaign_key(a.name, 'unstored'))) do
    ops.settle({ token = call('HGET', campaign_key(a.name, 'ended'), test) })
  end
  for _, part in ipairs(CAMPAIGN_PARTS) do call('UNLINK', campaign_key(a.name, part)) end
  call('UNLINK', campaign_key(a.name))
end

function ops.rename(a)
  if not setting(a.name, 'spec') then return end
  ops.forget({ name = a.new_name })
  unlist(a.name)
  for _, part in ipairs(CAMPAIGN_PARTS) do move(campaign_key(a.name, part), campaign_key(a.new_name, part)) end
  move(campaign_key(a.name), campaign_key(a.new_name))
  call('HSET', campaign_key(a.new_name), 'spec', a.spec)
  call('SADD', key('campaigns'), a.new_name)
  call('SADD', testbed_key(setting(a.new_name, 'testbed'), 'campaigns'), a.new_name)
end
