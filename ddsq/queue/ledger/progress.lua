-- Reading how a campaign stands.

local FAILURES_SHOWN = 10

local function seconds_left(name, lease)
  local campaign = campaign_key(name)
  local runs, each = number(campaign, 'runs'), number(campaign, 'expected_sec')
  if runs > 0 then each = number(campaign, 'run_sec') / runs end
  local left = call('ZCARD', campaign_key(name, 'todo')) * each
  if number(campaign, 'budget_sec') > 0 then
    left = math.min(left, number(campaign, 'budget_sec') - number(campaign, 'busy_sec'))
  end
  if lease.campaign == name then left = left - math.min(each, now - lease.since) end
  return math.max(0, left)
end

local function seconds_ahead(name, testbed, lease)
  local ahead = 0
  for _, campaign in ipairs(campaigns_in_turn(testbed)) do
    if campaign.name == name then return ahead end
    if campaign.priority < math.huge then ahead = ahead + seconds_left(campaign.name, lease) end
  end
  return 0
end

local function recent_failures(name)
  local flat, found = call('ZREVRANGE', campaign_key(name, 'failing'), 0, FAILURES_SHOWN - 1, 'WITHSCORES'), {}
  for i = 1, #flat, 2 do
    table.insert(found, {
      test = flat[i], at = tonumber(flat[i + 1]), reason = call('HGET', campaign_key(name, 'reasons'), flat[i]),
      given_up = call('SISMEMBER', campaign_key(name, 'failed'), flat[i]) == 1,
      refused = call('HGET', campaign_key(name, 'ended'), flat[i]) == REFUSED,
    })
  end
  return found
end

function ops.snapshot(a)
  local name = a.name
  if not setting(name, 'spec') then return false end
  local found = {}
  for _, field in ipairs({ 'testbed', 'method', 'state', 'note', 'stopped_early', 'halted', 'error', 'cpu_error' }) do
    found[field] = setting(name, field) or nil
  end
  local testbed = fields(testbed_key(found.testbed))
  local lease = tonumber(testbed.expires or 0) > now and testbed or {}
  local attended_until = tonumber(setting(name, 'attended_until'))
  found.failed = call('SCARD', campaign_key(name, 'failed'))
  found.done = call('HLEN', campaign_key(name, 'ended')) - found.failed
  found.remaining = call('ZCARD', campaign_key(name, 'todo'))
  found.unstored = call('HLEN', campaign_key(name, 'unstored'))
  found.tuning = is_tuning(name)
  found.training = call('EXISTS', campaign_key(name, 'training')) == 1
    or setting(name, 'trained') ~= setting(name, 'changes')
  found.restoring = call('HEXISTS', key('jobs'), 'restore:' .. name) == 1
  found.needs_attending, found.unattended = attended_until ~= nil, (attended_until or now) < now
  found.seconds_left, found.seconds_ahead = seconds_left(name, lease), seconds_ahead(name, found.testbed, lease)
  found.failures, found.failing = recent_failures(name), call('ZCARD', campaign_key(name, 'failing'))
  found.faults, found.testbed_trouble, found.health = tonumber(testbed.faults), testbed.trouble, testbed.health
  local troubled_job = setting(name, 'troubled_job')
  if troubled_job and call('HEXISTS', key('jobs'), troubled_job) == 1 then
    found.job_trouble = setting(name, 'job_trouble')
  end
  found.testbed_workers = live_workers('testbed.' .. found.testbed, a.lease)
  found.cpu_workers = live_workers('cpu', a.lease)
  if lease.campaign == name then
    found.current = { test = lease.test, phase = lease.phase, seconds = now - lease.since }
  else
    found.behind = lease.campaign
  end
  return found
end
