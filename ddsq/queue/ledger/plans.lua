-- Tests that join a campaign while it runs: its planner's, and urgent ones.

-- Queues it under the lowest repeat number that is free. Also says whether that was a stand-in's.
local function add_test(name, test, rank)
  local taken, repeat_number = {}, 0
  for _, each in ipairs(test.taken) do taken[each] = true end
  while true do
    repeat_number = repeat_number + 1
    local id = test.name .. '.' .. repeat_number
    local queued = tonumber(call('ZSCORE', campaign_key(name, 'todo'), id))
    local ended = taken[repeat_number] or call('HEXISTS', campaign_key(name, 'ended'), id) == 1
    if not ended and (not queued or queued >= STAND_IN) then
      call('ZADD', campaign_key(name, 'todo'), rank, id)
      call('HSET', campaign_key(name, 'tests'), id, test.description)
      ring('testbed.' .. setting(name, 'testbed'))
      return id, queued ~= nil
    end
  end
end

local function next_planned_rank(name) return TO_THE_BACK / 2 + call('HINCRBY', campaign_key(name), 'planned', 1) end

function ops.add_urgent(a)
  local ids = {}
  for position, test in ipairs(a.tests) do ids[position] = add_test(a.name, test, URGENT) end
  return ids
end

function ops.count_awaited(a)
  local count = 0
  for _, test in ipairs(a.tests) do
    local queued = call('ZSCORE', campaign_key(a.name, 'todo'), test)
    if queued or call('HEXISTS', campaign_key(a.name, 'unstored'), test) == 1 then count = count + 1 end
  end
  return count
end

function ops.pending(a)
  local todo, queued = campaign_key(a.name, 'todo'), {}
  for position, test in ipairs(call('ZRANGEBYSCORE', todo, '-inf', '(' .. STAND_IN)) do
    queued[position] = { test, description_of(a.name, test) }
  end
  return {
    queued = queued, unstored = fields(campaign_key(a.name, 'unstored')), columns = setting(a.name, 'columns'),
    stand_ins = call('ZCOUNT', todo, STAND_IN, '+inf'),
    changes = number(campaign_key(a.name), 'changes'), revision = number(campaign_key(a.name), 'revision'),
  }
end

-- A plan counts once, and only for the submission that it was made for.
local function accept_plan(a)
  local campaign = campaign_key(a.name)
  if not setting(a.name, 'spec') or number(campaign, 'revision') ~= a.revision then return false end
  call('HINCRBY', campaign, 'revision', 1)
  call('HSET', campaign, 'planned_at', a.changes)
  return true
end

function ops.replace_stand_ins(a)
  local name, todo = a.name, campaign_key(a.name, 'todo')
  if not accept_plan(a) then return end
  if a.error then call('HSET', campaign_key(name), 'error', a.error) end
  if a.goal_met and call('EXISTS', todo) == 1 then
    stop_early(name, 'it has reached its goal')
    return notify_if_finished(name)
  end
  for _, test in ipairs(a.tests) do
    local last = call('ZREVRANGEBYSCORE', todo, '+inf', STAND_IN, 'LIMIT', 0, 1)[1]
    if not last then return end
    local _, was_stand_in = add_test(name, test, next_planned_rank(name))
    if not was_stand_in then dequeue(name, last) end
  end
end

function ops.append_planned(a)
  local name = a.name
  if not accept_plan(a) then return end
  call('HSET', campaign_key(name), 'note', a.note)
  if a.finished then
    clear_queue(name)
    call('HSET', campaign_key(name), 'plan_finished', 1, 'trained', -1)
    return notify_if_finished(name)
  end
  for _, test in ipairs(a.tests) do add_test(name, test, next_planned_rank(name)) end
end

function ops.halt(a)
  if setting(a.name, 'spec') then halt(a.name, a.reason) end
end
