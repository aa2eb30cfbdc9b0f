-- The testbed's lease: one holder runs one test.

local FAULTS_BEFORE_WAITING, MOST_REFUSALS_IN_A_ROW = 3, 20

-- An expired lease is challenged before it is taken. If it was Redis that was away, the holder answers in time.
local function claimable(a)
  local testbed = fields(testbed_key(a.testbed))
  if tonumber(testbed.not_before or 0) > now then return end
  if testbed.token then
    if tonumber(testbed.expires) > now then return end
    call('HSETNX', testbed_key(a.testbed), 'challenged', now)
    if number(testbed_key(a.testbed), 'challenged') + a.lease / 3 > now then return end
  end
  return campaigns_in_turn(a.testbed)[1]
end

local function hold(a, campaign, test)
  local lease = testbed_key(a.testbed)
  call('HSET', lease, 'token', a.token, 'expires', now + a.lease, 'campaign', campaign, 'test', test,
    'phase', a.phase or 'claimed')
  call('HSETNX', lease, 'since', now)
  call('HDEL', lease, 'challenged')
end

local function count_time(name, seconds)
  local campaign = campaign_key(name)
  local busy = tonumber(call('HINCRBYFLOAT', campaign, 'busy_sec', seconds))
  call('HINCRBYFLOAT', campaign, 'run_sec', seconds)
  local budget = number(campaign, 'budget_sec')
  if budget > 0 and busy + number(campaign, 'duration_sec') > budget then stop_early(name, 'its hours are used up') end
end

local function send_back(name, test)
  local rank = tonumber(call('ZSCORE', campaign_key(name, 'todo'), test))
  call('HSET', campaign_key(name, 'tests'), test, description_of(name, test))
  if rank >= 0 then call('ZADD', campaign_key(name, 'todo'), math.min(rank + TO_THE_BACK, STAND_IN - 1), test) end
end

-- Notifies of the first, second, fourth, eighth ...
local function give_up(name, test, reason)
  call('SADD', campaign_key(name, 'failed'), test)
  note_failure(name, test, reason, now)
  local failed = call('SCARD', campaign_key(name, 'failed'))
  if bit.band(failed, failed - 1) == 0 then
    notify(setting(name, 'testbed'), name .. ' has given up ' .. failed .. ' of its tests',
      test .. ': ' .. reason .. '\nSee `ddsq logs ' .. name .. '`.')
  end
end

-- A planner would only ask for the test again, so its campaign stops at the first.
local function refuse(name, test, reason)
  dequeue(name, test)
  call('HSET', campaign_key(name, 'ended'), test, REFUSED)
  give_up(name, test, reason)
  local in_a_row = call('HINCRBY', campaign_key(name), 'refusals_in_a_row', 1)
  if in_a_row >= MOST_REFUSALS_IN_A_ROW or is_tuning(name) then halt(name, reason) else notify_if_finished(name) end
end

local function is_wanted(a)
  return call('ZSCORE', campaign_key(a.campaign, 'todo'), a.test) and setting(a.campaign, 'scope') == a.scope
end

function ops.has_test(a) return claimable(a) ~= nil end

function ops.queued_test(a)
  local description = description_of(a.campaign, a.test)
  return description and { description, setting(a.campaign, 'columns') }
end

function ops.claim_test(a)
  local found = claimable(a)
  if not found then return false end
  local name, test, todo = found.name, found.test, campaign_key(found.name, 'todo')
  call('HDEL', testbed_key(a.testbed), 'since')
  hold(a, name, test)
  call('HSET', campaign_key(name, 'tests'), test, description_of(name, test)) -- before its rank can change
  -- A stand-in that has started is no longer the planner's to replace.
  if tonumber(call('ZSCORE', todo, test)) >= STAND_IN then call('ZADD', todo, 0, test) end
  local ended = call('HLEN', campaign_key(name, 'ended'))
  return {
    testbed = a.testbed, token = a.token, campaign = name, test = test, scope = setting(name, 'scope'),
    description = description_of(name, test), columns = setting(name, 'columns'),
    base_profiles = cjson.decode(setting(name, 'base_profiles')), retries = tonumber(setting(name, 'retries')),
    attempt = number(campaign_key(name, 'attempts'), test) + 1,
    interruptions = number(campaign_key(name, 'interruptions'), test),
    last_failure = call('HGET', campaign_key(name, 'reasons'), test) or '',
    position = ended + 1, total = ended + call('ZCARD', todo),
  }
end

-- A lease that nobody holds, as after a wipe, is taken up again.
function ops.renew(a)
  local name, testbed = a.campaign, testbed_key(a.testbed)
  if (call('HGET', testbed, 'token') or a.token) ~= a.token then return 'another worker has taken over' end
  local accepted = call('HGET', campaign_key(name, 'ended'), a.test)
  if accepted and accepted ~= a.token then return 'the test has a result' end
  if setting(name, 'spec') and not accepted then
    if not is_wanted(a) then return 'the campaign no longer has this test' end
    local urgent = tonumber(call('ZSCORE', campaign_key(name, 'todo'), a.test)) < 0
    if setting(name, 'state') == 'cancelled' and not urgent then return 'the campaign was cancelled' end
  end
  hold(a, name, a.test)
  call('HSET', testbed, 'health', a.health)
  if a.phase == 'measuring' and number(testbed, 'faults') >= FAULTS_BEFORE_WAITING then
    call('HDEL', testbed, 'faults', 'trouble')
    notify(a.testbed, 'testbed ' .. a.testbed .. ' is back', 'It is measuring ' .. name .. ' again.')
  end
  return false
end

local function count_fault(a)
  local testbed = testbed_key(a.testbed)
  local faults = call('HINCRBY', testbed, 'faults', 1)
  call('HSET', testbed, 'trouble', a.reason, 'not_before', now + math.min(faults - 1, 10) * a.lease / 15)
  if faults == FAULTS_BEFORE_WAITING then
    notify(a.testbed, 'testbed ' .. a.testbed .. ' is in trouble',
      a.reason .. '\n' .. a.campaign .. ' waits, and carries on by itself once this is mended.')
  end
end

function ops.release(a)
  local testbed, name, outcome = testbed_key(a.testbed), a.campaign, a.outcome
  if call('HGET', testbed, 'token') ~= a.token then return end
  call('HDEL', testbed, 'token', 'expires', 'campaign', 'test', 'phase', 'since', 'challenged')
  call('HSET', testbed, 'health', a.health)
  if outcome == 'testbed fault' or outcome == 'interrupted' then
    count_fault(a)
  elseif outcome == 'done' or outcome == 'given up' or outcome == 'failed' then
    call('HDEL', testbed, 'faults', 'trouble')
    call('HDEL', campaign_key(name), 'refusals_in_a_row')
  end
  if not is_wanted(a) then return end
  if outcome == 'interrupted' then
    call('HINCRBY', campaign_key(name, 'interruptions'), a.test, 1)
    note_failure(name, a.test, a.reason, now)
    send_back(name, a.test)
  elseif outcome == 'failed' then
    call('HINCRBY', campaign_key(name, 'attempts'), a.test, 1)
    note_failure(name, a.test, a.reason, now)
    send_back(name, a.test)
    count_time(name, a.seconds)
  elseif outcome == 'cannot run' then
    refuse(name, a.test, a.reason)
  end
end
