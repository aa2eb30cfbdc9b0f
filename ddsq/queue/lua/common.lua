-- The ledger is one script: this file, then the others. ARGV is the operation, its arguments as JSON, and
-- perhaps a blob. Every key starts with the ledger's format version. Times are Redis's, in seconds.
--
--   campaigns                  set of names
--   campaign:N                 hash: settings, state and counters
--   campaign:N:todo            test -> order. A test stays here while it runs, so a crash needs no repair
--   campaign:N:ended           test -> the token of its one accepted run, or STORED once the store has that
--   campaign:N:failed          test -> reason; these are in `ended` too
--   campaign:N:unstored        ended tests that the store still lacks
--   campaign:N:attempts        test -> runs that failed by themselves
--   campaign:N:strikes         test -> runs under which an endpoint went down
--   campaign:N:settled         tokens of stored failures, so that a late copy cannot undo `retry`
--   campaign:N:recent          the latest failed runs
--   campaign:N:training        ids of unfinished training jobs
--   testbed:T                  hash: the lease, faults and endpoint health
--   testbed:T:campaigns, testbed:T:news
--   run:TOKEN, backlog         packed runs on their way to the store, and their total size
--   jobs, jobs:due, jobs:claims, replies:BATCH
--   workers:QUEUE              name -> when last seen
local ops, P, STORED = {}, 'ddsq:1:', 'stored'
-- Orders below zero are urgent. From RESERVE on they are an adaptive campaign's stand-ins for unplanned tests.
local URGENT, TO_THE_BACK, RESERVE = -1, 2e6, 1e9
local clock = redis.call('TIME')
local now = clock[1] + math.floor(clock[2] / 1000) / 1000
local call = redis.call

local function key(...) return P .. table.concat({ ... }, ':') end
local function C(name, part) return part and key('campaign', name, part) or key('campaign', name) end
local function T(name, part) return part and key('testbed', name, part) or key('testbed', name) end
local function number(hash, field) return tonumber(call('HGET', hash, field)) or 0 end

local function fields(hash)
  local flat, found = call('HGETALL', hash), {}
  for i = 1, #flat, 2 do found[flat[i]] = flat[i + 1] end
  return found
end

local function push_bounded(list, value, most)
  call('RPUSH', list, cjson.encode(value))
  call('LTRIM', list, -most, -1)
end

local function announce(testbed, title, body) push_bounded(T(testbed, 'news'), { title, body }, 100) end

-- Lower ranks go first. Ranks are far below any time, so one sorted set holds both them and lease expiries.
local function add_job(id, job, rank)
  if call('HSETNX', key('jobs'), id, cjson.encode(job)) == 1 then call('ZADD', key('jobs:due'), rank, id) end
end

local function live_workers(queue, lease) return call('ZCOUNT', key('workers', queue), now - lease, '+inf') end

function ops.present(a)
  call('ZREMRANGEBYSCORE', key('workers', a.queue), '-inf', now - a.lease)
  call('ZADD', key('workers', a.queue), a.leaving and 0 or now, a.worker)
end

function ops.workers(a) return live_workers(a.queue, a.lease) end
