-- The ledger is one script: this file, then the others. ARGV is the operation, its arguments as JSON, and
-- perhaps a blob. Each `ops.NAME` has a method of that name in the Python file beside its own, which documents it.
-- Every key starts with the ledger's format version. Times are Redis's, in seconds.
--
--   campaigns                   set of names
--   campaign:N                  hash: settings, state and counters
--   campaign:N:todo             test id -> rank. A test stays here while it runs, so a crash needs no repair
--   campaign:N:submitted        list: the descriptions of the submitted tests, in the order of their ranks
--   campaign:N:tests            test id -> its description, for a test of `todo` that was added or claimed since
--   campaign:N:ended            test id -> the token of its one accepted run, STORED or REFUSED
--   campaign:N:failed           the ended tests that have no result
--   campaign:N:unstored         test id -> its configuration, for ended tests that the store still lacks
--   campaign:N:unasked          those of them that were not in `todo`
--   campaign:N:attempts         test id -> runs that failed by themselves
--   campaign:N:interruptions    test id -> runs under which the testbed broke down
--   campaign:N:failing          test id -> when its last run failed, until one succeeds
--   campaign:N:reasons          test id -> why
--   campaign:N:training         ids of unfinished training jobs
--   testbed:T                   hash: the lease, faults, endpoint health and the testbed's own workloads
--   testbed:T:campaigns, testbed:T:notifications
--   run:TOKEN                   the chunks of a packed run on its way to the store
--   backlog                     token -> size, of the runs that have arrived whole
--   settled                     tokens of the runs that their worker may delete
--   jobs, jobs:due, jobs:claims, jobs:errors, batch:B, replies:B
--   workers:QUEUE               name -> when last seen
--   bell:QUEUE                  wakes a worker before it would look by itself
local FORMAT = 2
local ops, STORED, REFUSED = {}, 'stored', 'refused'
-- Ranks below zero are urgent. From STAND_IN on they are an adaptive campaign's stand-ins for unplanned tests.
local URGENT, TO_THE_BACK, STAND_IN = -1, 2e6, 1e9
local CAMPAIGN_PARTS = {
  'todo', 'submitted', 'tests', 'ended', 'failed', 'unstored', 'unasked', 'attempts', 'interruptions', 'failing', 'reasons',
  'training',
}
local call = redis.call
local clock = call('TIME')
local now = clock[1] + math.floor(clock[2] / 1000) / 1000

-- A later ddsq sets this key when it takes the ledger over.
if tonumber(call('GET', 'ddsq:format') or FORMAT) > FORMAT then return redis.error_reply('LATER_FORMAT ledger') end

local function key(...) return 'ddsq:' .. FORMAT .. ':' .. table.concat({ ... }, ':') end
local function campaign_key(...) return key('campaign', ...) end
local function testbed_key(...) return key('testbed', ...) end
local function number(hash, field) return tonumber(call('HGET', hash, field)) or 0 end
local function setting(name, field) return call('HGET', campaign_key(name), field) end

local function fields(hash)
  local flat, found = call('HGETALL', hash), {}
  for i = 1, #flat, 2 do found[flat[i]] = flat[i + 1] end
  return found
end

local function notify(testbed, title, body)
  call('RPUSH', testbed_key(testbed, 'notifications'), cjson.encode({ title, body }))
  call('LTRIM', testbed_key(testbed, 'notifications'), -100, -1)
end

local function ring(queue)
  if call('EXISTS', key('bell', queue)) == 0 then call('RPUSH', key('bell', queue), 1) end
end

-- Lower ranks go first. Ranks are far below any time, so one sorted set holds both them and lease expiries.
local function add_job(id, job, rank)
  if call('HSETNX', key('jobs'), id, cjson.encode(job)) == 1 then
    call('ZADD', key('jobs:due'), rank, id)
    ring('cpu')
  end
end

local function add_campaign_job(kind, name, rank)
  add_job(kind .. ':' .. name, { kind = kind, arguments = cjson.encode({ name = name }), campaign = name }, rank)
end

local function remove_job(id)
  call('ZREM', key('jobs:due'), id)
  for _, hash in ipairs({ 'jobs', 'jobs:claims', 'jobs:errors' }) do call('HDEL', key(hash), id) end
end

local function remove_run(token)
  call('UNLINK', key('run', token))
  call('HDEL', key('backlog'), token)
end

local function live_workers(queue, lease) return call('ZCOUNT', key('workers', queue), now - lease, '+inf') end

-- A tuning campaign goes on, even with nothing queued, until its planner says that it has finished.
local function is_tuning(name) return setting(name, 'method') == 'tune' and not setting(name, 'plan_finished') end

local function notify_if_finished(name)
  if call('EXISTS', campaign_key(name, 'todo')) == 1 or is_tuning(name) then return end
  local failed = call('SCARD', campaign_key(name, 'failed'))
  notify(setting(name, 'testbed'), name .. ' has finished measuring',
    (call('HLEN', campaign_key(name, 'ended')) - failed) .. ' tests done, ' .. failed .. ' failed.')
end

local function description_of(name, test)
  local rank = call('ZSCORE', campaign_key(name, 'todo'), test)
  if not rank then return false end
  return call('HGET', campaign_key(name, 'tests'), test)
    or call('LINDEX', campaign_key(name, 'submitted'), rank % STAND_IN)
end

local function dequeue(name, test)
  call('ZREM', campaign_key(name, 'todo'), test)
  call('HDEL', campaign_key(name, 'tests'), test)
  if call('EXISTS', campaign_key(name, 'todo')) == 0 then call('UNLINK', campaign_key(name, 'submitted')) end
end

local function clear_queue(name)
  call('ZREMRANGEBYSCORE', campaign_key(name, 'todo'), 0, '+inf')
  call('UNLINK', campaign_key(name, 'submitted'))
end

local function stop_early(name, why)
  clear_queue(name)
  call('HSET', campaign_key(name), 'stopped_early', why)
end

local function halt(name, why)
  call('HSET', campaign_key(name), 'state', 'failed', 'halted', why)
  notify(setting(name, 'testbed'), name .. ' has stopped', why)
end

local function note_failure(name, test, reason, at)
  call('ZADD', campaign_key(name, 'failing'), at, test)
  call('HSET', campaign_key(name, 'reasons'), test, reason)
end

local function clear_failures(name, test)
  for _, part in ipairs({ 'attempts', 'interruptions', 'reasons' }) do call('HDEL', campaign_key(name, part), test) end
  call('ZREM', campaign_key(name, 'failing'), test)
  call('SREM', campaign_key(name, 'failed'), test)
end

-- The campaigns of a testbed that have a test to run now, in the order in which they get their turn.
local function campaigns_in_turn(testbed)
  local found = {}
  for _, name in ipairs(call('SMEMBERS', testbed_key(testbed, 'campaigns'))) do
    local head = call('ZRANGE', campaign_key(name, 'todo'), 0, 0, 'WITHSCORES')
    if head[1] then
      local urgent = tonumber(head[2]) < 0
      local attended = tonumber(setting(name, 'attended_until') or now) >= now
      if urgent or (setting(name, 'state') == 'running' and attended) then
        local priority = urgent and math.huge or tonumber(setting(name, 'priority'))
        local submitted = tonumber(setting(name, 'submitted'))
        table.insert(found, { name = name, test = head[1], priority = priority, submitted = submitted })
      end
    end
  end
  table.sort(found, function(one, other)
    if one.priority ~= other.priority then return one.priority > other.priority end
    return one.submitted < other.submitted
  end)
  return found
end
