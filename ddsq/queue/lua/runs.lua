-- The testbed's lease, and the way of a run from the testbed to the store.

local FAULTS_BEFORE_WAITING = 3

local function next_test(testbed)
  local best
  for _, name in ipairs(call('SMEMBERS', T(testbed, 'campaigns'))) do
    local head = call('ZRANGE', C(name, 'todo'), 0, 0, 'WITHSCORES')
    if head[1] then
      local c = call('HMGET', C(name), 'state', 'priority', 'submitted', 'attended_until')
      local urgent = tonumber(head[2]) < 0
      if urgent or (c[1] == 'running' and tonumber(c[4] or now) >= now) then
        local priority, submitted = urgent and math.huge or tonumber(c[2]), tonumber(c[3])
        if not best or priority > best.priority or (priority == best.priority and submitted < best.submitted) then
          best = { campaign = name, test = head[1], priority = priority, submitted = submitted }
        end
      end
    end
  end
  return best
end

-- An expired lease is challenged before it is taken. If it was Redis that was away, the holder answers in time.
local function claimable(a)
  local t = fields(T(a.testbed))
  if tonumber(t.not_before or 0) > now then return end
  if t.token then
    if tonumber(t.expires) > now then return end
    call('HSETNX', T(a.testbed), 'challenged', now)
    if number(T(a.testbed), 'challenged') + a.lease / 3 > now then return end
  end
  return next_test(a.testbed)
end

local function hold(a, campaign, test)
  call('HSET', T(a.testbed), 'token', a.token, 'expires', now + a.lease, 'campaign', campaign, 'test', test)
  call('HSETNX', T(a.testbed), 'since', now)
  call('HSET', T(a.testbed), 'phase', a.phase or 'claimed')
  call('HDEL', T(a.testbed), 'challenged')
end

local function count_time(name, seconds)
  local busy = tonumber(call('HINCRBYFLOAT', C(name), 'busy_sec', seconds))
  call('HINCRBYFLOAT', C(name), 'run_sec', seconds)
  local budget = number(C(name), 'budget_sec')
  if budget > 0 and busy + number(C(name), 'duration_sec') > budget then
    stop_early(name, 'its hours are used up')
  end
end

local function send_back(name, test)
  local order = tonumber(call('ZSCORE', C(name, 'todo'), test))
  if order and order >= 0 then call('ZADD', C(name, 'todo'), order + TO_THE_BACK, test) end
end

local function note_failure(name, test, reason, given_up)
  push_bounded(C(name, 'recent'), { test = test, reason = reason, given_up = given_up, at = now }, 10)
end

function ops.has_test(a) return claimable(a) ~= nil end

function ops.claim_test(a)
  local found = claimable(a)
  if not found then return false end
  local name, test = found.campaign, found.test
  call('HDEL', T(a.testbed), 'since')
  hold(a, name, test)
  -- A stand-in that has started is no longer the planner's to replace.
  if tonumber(call('ZSCORE', C(name, 'todo'), test)) >= RESERVE then call('ZADD', C(name, 'todo'), 0, test) end
  local ended = call('HLEN', C(name, 'ended'))
  return {
    campaign = name, test = test, terms = call('HGET', C(name), 'terms'),
    attempt = number(C(name, 'attempts'), test) + 1, strikes = number(C(name, 'strikes'), test),
    position = ended + 1, total = ended + call('ZCARD', C(name, 'todo')),
  }
end

-- False while the run may go on, else why not. A lease that nobody holds, as after a wipe, is taken up again.
function ops.renew_test(a)
  if (call('HGET', T(a.testbed), 'token') or a.token) ~= a.token then return 'another worker has taken over' end
  if (call('HGET', C(a.campaign, 'ended'), a.test) or a.token) ~= a.token then return 'the test has a result' end
  local urgent = tonumber(call('ZSCORE', C(a.campaign, 'todo'), a.test) or 0) < 0
  if call('HGET', C(a.campaign), 'state') == 'cancelled' and not urgent then return 'the campaign was cancelled' end
  hold(a, a.campaign, a.test)
  if a.health then call('HSET', T(a.testbed), 'health', a.health) end
  if a.phase == 'measuring' and number(T(a.testbed), 'faults') >= FAULTS_BEFORE_WAITING then
    call('HDEL', T(a.testbed), 'faults', 'trouble')
    announce(a.testbed, 'testbed ' .. a.testbed .. ' is back', 'It is measuring ' .. a.campaign .. ' again.')
  end
  return false
end

-- Only the holder's word counts, and only once.
function ops.release_test(a)
  local t, name = T(a.testbed), a.campaign
  if call('HGET', t, 'token') ~= a.token then return end
  call('HDEL', t, 'token', 'expires', 'campaign', 'test', 'phase', 'since', 'challenged')
  call('HSET', t, 'health', a.health)
  if a.fault then
    local faults = call('HINCRBY', t, 'faults', 1)
    call('HSET', t, 'trouble', a.fault, 'not_before', now + math.min(faults - 1, 10) * a.lease / 15)
    if faults == FAULTS_BEFORE_WAITING then
      announce(a.testbed, 'testbed ' .. a.testbed .. ' is in trouble',
        a.fault .. '\n' .. name .. ' waits, and carries on by itself once this is mended.')
    end
  elseif a.completed then
    call('HDEL', t, 'faults', 'trouble')
  end
  if call('EXISTS', C(name)) == 0 then return end
  if a.strike then
    call('HINCRBY', C(name, 'strikes'), a.test, 1)
    send_back(name, a.test)
  elseif a.failure then
    call('HINCRBY', C(name, 'attempts'), a.test, 1)
    note_failure(name, a.test, a.failure, false)
    send_back(name, a.test)
    count_time(name, a.seconds)
  end
end

-- What the holder of a finished run should do with it next.
function ops.run_state(a)
  if call('EXISTS', C(a.campaign)) == 0 then return 'unknown' end
  if call('SISMEMBER', C(a.campaign, 'settled'), a.token) == 1 then return 'drop' end
  local accepted = call('HGET', C(a.campaign, 'ended'), a.test)
  if not accepted then return 'offer' end
  if accepted ~= a.token then return 'drop' end
  if call('EXISTS', key('run', a.token)) == 1 then return 'wait' end
  local backlog = tonumber(call('GET', key('backlog')) or 0)
  return (backlog == 0 or backlog + a.size <= a.backlog_cap) and 'upload' or 'full'
end

-- The first run to be offered for a test is its result. The endpoints have vouched that it ran alone.
function ops.offer_run(a)
  local name = a.campaign
  if ops.run_state(a) == 'offer' then
    call('HSET', C(name, 'ended'), a.test, a.token)
    call('SADD', C(name, 'unstored'), a.test)
    call('ZREM', C(name, 'todo'), a.test)
    call('HINCRBY', C(name), 'runs', 1)
    count_time(name, a.seconds)
    if a.failure then
      call('HSET', C(name, 'failed'), a.test, a.failure)
      note_failure(name, a.test, a.failure, true)
      local failed = call('HLEN', C(name, 'failed'))
      if bit.band(failed, failed - 1) == 0 then -- the first, second, fourth, eighth ...
        announce(call('HGET', C(name), 'testbed'), name .. ' has given up ' .. failed .. ' of its tests',
          a.test .. ': ' .. a.failure .. '\nSee `ddsq logs ' .. name .. '`.')
      end
    end
    announce_end(name)
  end
  return ops.run_state(a)
end

function ops.upload_run(a)
  if ops.run_state(a) == 'upload' then
    call('SET', key('run', a.token), ARGV[3])
    call('INCRBY', key('backlog'), #ARGV[3])
    local arguments = cjson.encode({ name = a.campaign, test = a.test, token = a.token })
    add_job('summarise:' .. a.token, { kind = 'summarise', arguments = arguments, campaign = a.campaign }, 0)
  end
  return ops.run_state(a)
end

function ops.run_stored(a)
  local name = a.campaign
  call('DECRBY', key('backlog'), call('STRLEN', key('run', a.token)))
  call('DEL', key('run', a.token))
  if call('HGET', C(name, 'ended'), a.test) ~= a.token then return end
  call('HSET', C(name, 'ended'), a.test, STORED)
  call('SREM', C(name, 'unstored'), a.test)
  call('HINCRBY', C(name), 'changes', 1)
  if a.failure then
    call('SADD', C(name, 'settled'), a.token)
    call('HSET', C(name, 'failed'), a.test, a.failure)
  end
end

function ops.take_news(a) return call('LPOP', T(a.testbed, 'news')) end
