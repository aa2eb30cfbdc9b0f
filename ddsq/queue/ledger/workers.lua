-- Which workers there are, and what they offer.

function ops.present(a)
  call('ZREMRANGEBYSCORE', key('workers', a.queue), '-inf', now - a.lease)
  call('ZADD', key('workers', a.queue), now, a.worker)
end

function ops.leave(a) call('ZREM', key('workers', a.queue), a.worker) end
function ops.count_workers(a) return live_workers(a.queue, a.lease) end
function ops.declared(a) return call('HGET', testbed_key(a.testbed), 'workloads') end

function ops.declare(a)
  if ops.declared(a) ~= a.workloads then call('HSET', testbed_key(a.testbed), 'workloads', a.workloads) end
end

function ops.take_notification(a) return call('LPOP', testbed_key(a.testbed, 'notifications')) end
