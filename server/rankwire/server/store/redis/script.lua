-- This script does everything that Rankwire does in Redis. ARGV[1] names the operation.
--
-- Redis runs a script alone, but does not roll it back, so each operation checks everything before
-- its first write. Node ids are too large for Lua's numbers, so they stay text.
--
-- KEYS begins with the fixed keys, in the order that `_store.py` gives. The journals and the spaces
-- that the operation touches follow.

local META = KEYS[1] -- both formats, the token of a load, and the counts `spaces` and `uncounted`
local ABOUTS, ENDS = KEYS[2], KEYS[3] -- by node
local EPOCHS, OWNERS = KEYS[4], KEYS[5] -- by partition, like the next three
local TURNS = KEYS[6] -- absent from a load until the next claim
local TRIMMED = KEYS[7]
local DROPPED = KEYS[8] -- the seq before the list's first: behind TRIMMED during a dump
local SPACES = KEYS[9] -- a sorted set
local PINS = KEYS[10] -- the dumps under way, by when they expire
local COMMITS, FOLDS = KEYS[11], KEYS[13] -- by node: see `_remote.py`
local COMMITTED_AT = KEYS[12] -- a sorted set of those nodes
local LOSSES = KEYS[14] -- by node, the commits that were seen; and under `missing`, the first gap
local JOURNAL = 'rankwire:journal:' -- a list for each partition
local KEYS_OF, VALUES_OF = 'rankwire:keys:', 'rankwire:values:' -- a sorted set and a hash, by space

local PAGE_BYTES, UNPACK_MAX, PIN_MS, TRIM_MAX = 1048576, 1000, 60000, 4096

local call, has_written, ops = redis.call, false, {}

local function write(...)
  local reply = call(...)
  has_written = true
  return reply
end

-- At maxmemory, Redis refuses a script only if its first write could take memory. This harmless
-- write lets an operation through, so that a full store still renews leases and can be emptied.
local function even_if_full()
  call('HDEL', META, '')
end

local function refuse(reason)
  error({ err = 'RANKWIRE ' .. reason })
end

local function now_ms()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function number_at(hash, field)
  return tonumber(call('HGET', hash, field) or 0)
end

local function last_seq(partition)
  return number_at(DROPPED, partition) + call('LLEN', JOURNAL .. partition)
end

local function position(partition)
  local epoch, trimmed = number_at(EPOCHS, partition), number_at(TRIMMED, partition)
  return { tonumber(partition), epoch, trimmed, last_seq(partition) }
end

local function check_loaded()
  if call('HEXISTS', META, 'loading') == 1 then refuse('half loaded') end
end

local function is_pinned()
  return call('ZCOUNT', PINS, now_ms(), '+inf') > 0
end

-- Counts. Eviction takes whole keys, so another key always records what each should hold.

local function expect(expected) -- JSON: a node, its commits and its folds
  local node, commits, folds = unpack(cjson.decode(expected))
  if number_at(COMMITS, node) < commits or number_at(FOLDS, node) < folds then refuse('rewound') end
  return node
end

-- Returns how many entries were ever appended, minus how many the nodes have counted.
local function uncounted()
  local entries = 0
  for _, partition in ipairs(call('HKEYS', EPOCHS)) do entries = entries + last_seq(partition) end
  for _, commits in ipairs(call('HVALS', COMMITS)) do entries = entries - commits end
  return entries
end

-- Entries that came with a load or an older layout count as the commits of node -1.
local function count_inherited()
  write('HINCRBY', COMMITS, '-1', uncounted())
  write('ZADD', COMMITTED_AT, now_ms(), '-1')
end

-- Layouts. Only this section knows the older ones.

local function has_counts() -- a backup reads layout 1 without migrating it
  return number_at(META, 'format') ~= 1
end

function ops.set_up() -- format
  even_if_full() -- a replica refuses this
  if number_at(META, 'format') == 1 then
    if call('ZCOUNT', ENDS, now_ms(), '+inf') > 0 then refuse('in use') end
    write('HSET', META, 'format', 2, 'data_format', 1, 'spaces', call('ZCARD', SPACES))
    count_inherited()
  end
  write('HSETNX', META, 'format', ARGV[2])
end

-- Checks

local function check_journal()
  if not has_counts() then return end
  if uncounted() ~= number_at(META, 'uncounted') then refuse('journal') end
  for _, partition in ipairs(call('HKEYS', EPOCHS)) do
    if number_at(TRIMMED, partition) < number_at(DROPPED, partition) then refuse('journal') end
  end
end

local function check_spaces()
  if call('ZCARD', SPACES) ~= number_at(META, 'spaces') and has_counts() then refuse('spaces') end
end

local function is_whole(space)
  local size = call('HLEN', VALUES_OF .. space)
  return size == call('ZCARD', KEYS_OF .. space) and (size == 0) == not call('ZSCORE', SPACES, space)
end

local function refuse_space(space)
  refuse('keys:' .. space:gsub('.', function(char) return ('%02x'):format(char:byte()) end))
end

local checked = {}

local function check(space)
  if checked[space] then return end
  if not next(checked) then check_spaces() end
  checked[space] = is_whole(space) or refuse_space(space)
end

local function enlist(space)
  if write('ZADD', SPACES, '0', space) == 1 then write('HINCRBY', META, 'spaces', 1) end
end

local function delist(space)
  if write('ZREM', SPACES, space) == 1 then write('HINCRBY', META, 'spaces', -1) end
end

-- Changes. They begin with what the node expects, and then JSON: the partitions, and their epochs.

local function fence(turn)
  local partitions, epochs = unpack(cjson.decode(ARGV[3]))
  if #partitions == 0 then return partitions end
  local held = call('HMGET', EPOCHS, unpack(partitions))
  local turns, is_new_turn = call('HMGET', TURNS, unpack(partitions)), false
  for i = 1, #partitions do
    if tonumber(held[i]) ~= epochs[i] or not turns[i] then refuse('fenced') end
    if turn and turns[i] ~= turn then
      if tonumber(turns[i]) > tonumber(turn) then refuse('late') end
      is_new_turn = true
    end
  end
  if turn then even_if_full() end
  if is_new_turn then
    for _, partition in ipairs(partitions) do write('HSET', TURNS, partition, turn) end
  end
  return partitions
end

function ops.commit() -- expected, fence, each entry's seq and effects, and maybe a data format
  local node, partitions = expect(ARGV[2]), fence()
  for i, partition in ipairs(partitions) do
    if last_seq(partition) + 1 ~= tonumber(ARGV[2 * i + 2]) then refuse('fenced') end
  end
  for i, partition in ipairs(partitions) do write('RPUSH', JOURNAL .. partition, ARGV[2 * i + 3]) end
  if #ARGV > 2 * #partitions + 3 then write('HSET', META, 'data_format', ARGV[#ARGV]) end
  write('ZADD', COMMITTED_AT, now_ms(), node)
  return write('HINCRBY', COMMITS, node, #partitions)
end

local function delete(space, keys, first, last)
  if write('HDEL', VALUES_OF .. space, unpack(keys, first, last)) == 0 then return end
  write('ZREM', KEYS_OF .. space, unpack(keys, first, last))
  if call('EXISTS', KEYS_OF .. space) == 0 then delist(space) end
end

local function index(space, fields, first, last) -- of keys with their values
  local members = {}
  for i = first, last, 2 do
    members[i - first + 1], members[i - first + 2] = '0', fields[i]
  end
  write('ZADD', KEYS_OF .. space, unpack(members))
end

local function put(space, first, last)
  if write('HSET', VALUES_OF .. space, unpack(ARGV, first, last)) == 0 then return end
  index(space, ARGV, first, last)
  enlist(space)
end

-- Runs of: a space, how many to put and to delete, the keys with values, and the keys.
local function runs(at)
  return function()
    if at > #ARGV then return end
    local space, puts = ARGV[at], at + 3
    local deletes = puts + 2 * ARGV[at + 1]
    at = deletes + ARGV[at + 2]
    return space, puts, deletes, at
  end
end

local function apply(at)
  for space, puts, deletes, stop in runs(at) do
    if deletes > puts then put(space, puts, deletes - 1) end
    if stop > deletes then delete(space, ARGV, deletes, stop - 1) end
  end
end

function ops.fold() -- expected, fence, turn, runs
  local node = expect(ARGV[2])
  for space in runs(5) do check(space) end
  fence(ARGV[4])
  apply(5)
  return write('HINCRBY', FOLDS, node, 1)
end

function ops.clear() -- expected, fence, turn, space, limit
  local node, space = expect(ARGV[2]), ARGV[5]
  check(space)
  fence(ARGV[4])
  local keys = call('ZRANGE', KEYS_OF .. space, 0, ARGV[6] - 1)
  for i = 1, #keys, UNPACK_MAX do delete(space, keys, i, math.min(#keys, i + UNPACK_MAX - 1)) end
  return { write('HINCRBY', FOLDS, node, 1), 1 - call('EXISTS', KEYS_OF .. space) }
end

-- Frees some trimmed entries, unless a dump needs them. Returns 1 if no more can be freed now.
local function drop()
  if is_pinned() then return 1 end
  local room, trimmed = TRIM_MAX, call('HGETALL', TRIMMED)
  for i = 1, #trimmed, 2 do
    local partition = trimmed[i]
    local count = math.min(room, trimmed[i + 1] - number_at(DROPPED, partition))
    if count > 0 then
      write('LTRIM', JOURNAL .. partition, count, -1)
      write('HINCRBY', DROPPED, partition, count)
      room = room - count
    end
  end
  return room > 0 and 1 or 0
end

function ops.trim() -- expected, fence, then JSON: partitions and seqs
  expect(ARGV[2])
  fence()
  even_if_full()
  local partitions, through = unpack(cjson.decode(ARGV[4]))
  for i, partition in ipairs(partitions) do
    local seq = math.min(through[i], last_seq(partition))
    if seq > number_at(TRIMMED, partition) then write('HSET', TRIMMED, partition, seq) end
  end
  return drop()
end

function ops.drop()
  if is_pinned() then return -1 end
  return drop()
end

-- Reads

function ops.get() -- expected, spaces and keys
  expect(ARGV[2])
  local values = {}
  for i = 3, #ARGV, 2 do
    check(ARGV[i])
    values[(i - 1) / 2] = call('HGET', VALUES_OF .. ARGV[i], ARGV[i + 1])
  end
  return values
end

local function range(space, min, max, limit)
  check(space)
  local keys, values = call('ZRANGEBYLEX', KEYS_OF .. space, min, max, 'LIMIT', 0, limit), {}
  for i = 1, #keys, UNPACK_MAX do
    local last = math.min(#keys, i + UNPACK_MAX - 1)
    for j, value in ipairs(call('HMGET', VALUES_OF .. space, unpack(keys, i, last))) do
      values[i + j - 1] = value or refuse_space(space)
    end
  end
  return keys, values
end

function ops.range() -- expected, space, min, max, limit
  expect(ARGV[2])
  return { range(unpack(ARGV, 3)) }
end

function ops.spaces() -- min, limit
  return call('ZRANGEBYLEX', SPACES, ARGV[2], '+', 'LIMIT', 0, ARGV[3])
end

function ops.entries() -- partition, after, last
  local list, dropped, entries, size = JOURNAL .. ARGV[2], number_at(DROPPED, ARGV[2]), {}, 0
  local first, last = ARGV[3] - dropped, math.min(ARGV[4] - dropped, ARGV[3] - dropped + 2048) - 1
  if first < 0 then return entries end
  for at = first, last, 16 do
    for _, entry in ipairs(call('LRANGE', list, at, math.min(last, at + 15))) do
      entries[#entries + 1], size = entry, size + #entry
      if size >= PAGE_BYTES then return entries end
    end
  end
  return entries
end

-- Losses

function ops.check() -- spaces
  check_journal()
  check_spaces()
  for i = 2, #ARGV do check(ARGV[i]) end
end

function ops.record_gap() -- what is missing
  even_if_full()
  write('HSETNX', LOSSES, 'missing', ARGV[2])
end

local function record_losses(seen) -- JSON: nodes, and the commits that were seen of each
  local nodes, commits = unpack(cjson.decode(seen))
  for i, node in ipairs(nodes) do
    if commits[i] > math.max(number_at(COMMITS, node), number_at(LOSSES, node)) then
      write('HSET', LOSSES, node, commits[i])
    end
  end
end

local function loss() -- commits, the time before them or else 0, and the first gap
  local lost, after_ms = 0, math.huge
  for _, node in ipairs(call('HKEYS', LOSSES)) do
    if node ~= 'missing' then
      lost = lost + math.max(0, number_at(LOSSES, node) - number_at(COMMITS, node))
      after_ms = math.min(after_ms, tonumber(call('ZSCORE', COMMITTED_AT, node) or 0))
    end
  end
  return { lost, lost > 0 and after_ms or 0, call('HGET', LOSSES, 'missing') }
end

ops.loss = loss

function ops.broken() -- spaces
  local broken = {}
  for i = 2, #ARGV do
    if not is_whole(ARGV[i]) then broken[#broken + 1] = ARGV[i] end
  end
  return broken
end

function ops.reindex() -- space, cursor. Rebuilds the index from the values; returns a cursor.
  local space = ARGV[2]
  even_if_full()
  if ARGV[3] == '0' then write('UNLINK', KEYS_OF .. space) end
  local cursor, fields = unpack(call('HSCAN', VALUES_OF .. space, ARGV[3], 'COUNT', UNPACK_MAX))
  for i = 1, #fields, UNPACK_MAX do index(space, fields, i, math.min(#fields, i + UNPACK_MAX - 1)) end
  if call('EXISTS', VALUES_OF .. space) == 1 then enlist(space) else delist(space) end
  return cursor
end

function ops.accept_loss() -- format, then all partitions. Every node must read its journals again.
  local accepted = loss()
  if accepted[1] == 0 and not accepted[3] then return accepted end
  even_if_full()
  for i = 3, #ARGV do
    local partition, trimmed = ARGV[i], number_at(TRIMMED, ARGV[i])
    if call('HEXISTS', DROPPED, partition) == 0 or last_seq(partition) < trimmed then
      write('HSET', DROPPED, partition, trimmed)
    end
    write('HSET', TRIMMED, partition, math.max(trimmed, number_at(DROPPED, partition)))
    write('HSETNX', EPOCHS, partition, 1)
  end
  write('HDEL', LOSSES, 'missing')
  for _, node in ipairs(call('HKEYS', LOSSES)) do
    write('HSET', COMMITS, node, math.max(number_at(LOSSES, node), number_at(COMMITS, node)))
  end
  write('UNLINK', LOSSES, FOLDS, TURNS)
  write('HSET', META, 'format', ARGV[2], 'spaces', call('ZCARD', SPACES), 'uncounted', uncounted())
  return accepted
end

-- Leases. A lease has ended for good once it is swept away, whatever the clock does next.

local function forget(node)
  write('ZREM', ENDS, node)
  write('HDEL', ABOUTS, node)
end

local function sweep()
  even_if_full()
  for _, node in ipairs(call('ZRANGEBYSCORE', ENDS, '-inf', now_ms())) do forget(node) end
end

local function is_live(node)
  return node and call('HEXISTS', ABOUTS, node) == 1
end

local function extend(node, about, ttl_ms)
  write('ZADD', ENDS, now_ms() + ttl_ms, node)
  write('HSET', ABOUTS, node, about)
end

function ops.join() -- node, about, ttl
  check_loaded()
  even_if_full()
  if not is_live(ARGV[2]) then extend(unpack(ARGV, 2)) end
end

function ops.renew() -- expected, about, ttl, the commits that were seen
  sweep()
  record_losses(ARGV[5])
  local node = expect(ARGV[2])
  if not is_live(node) then refuse('lapsed') end
  extend(node, ARGV[3], ARGV[4])
  local commits = {}
  for i, latest in ipairs(call('ZREVRANGE', COMMITTED_AT, 0, 63)) do
    commits[i] = { latest, number_at(COMMITS, latest) }
  end
  return { call('HGETALL', ABOUTS), call('HGETALL', OWNERS), commits, loss() }
end

function ops.leave() -- node
  forget(ARGV[2])
end

function ops.claim() -- format, node, partitions. Node 0 needs no lease, and takes what it asks for.
  check_loaded()
  check_journal()
  sweep()
  local node, positions = ARGV[3], {}
  if node ~= '0' and not is_live(node) then refuse('lapsed') end
  write('HSETNX', META, 'format', ARGV[2]) -- a Redis that does not persist may have restarted
  for i = 4, #ARGV do
    local partition = ARGV[i]
    local owner = call('HGET', OWNERS, partition)
    if node == '0' or owner == node or not is_live(owner) then
      write('HINCRBY', EPOCHS, partition, 1)
      write('HSET', TURNS, partition, 0)
      write('HSET', OWNERS, partition, node)
      positions[#positions + 1] = position(partition)
    end
  end
  return positions
end

function ops.release() -- node, partitions
  for i = 3, #ARGV do
    if call('HGET', OWNERS, ARGV[i]) == ARGV[2] then write('HDEL', OWNERS, ARGV[i]) end
  end
end

-- Opening, dumping and loading

function ops.meta() -- the format to assume if the store has lost its own
  local format, loading, data = unpack(call('HMGET', META, 'format', 'loading', 'data_format'))
  return { format or call('EXISTS', EPOCHS, SPACES, COMMITS) > 0 and ARGV[2], loading, data }
end

function ops.hold() -- the token of a pin
  if tonumber(call('ZSCORE', PINS, ARGV[2]) or 0) < now_ms() then refuse('unpinned') end
  even_if_full()
  write('ZADD', PINS, now_ms() + PIN_MS, ARGV[2])
end

function ops.positions()
  local positions = {}
  for i, partition in ipairs(call('HKEYS', EPOCHS)) do positions[i] = position(partition) end
  return positions
end

function ops.pin() -- token
  check_loaded()
  check_journal()
  check_spaces()
  write('ZREMRANGEBYSCORE', PINS, '-inf', now_ms())
  write('ZADD', PINS, now_ms() + PIN_MS, ARGV[2])
  return ops.positions()
end

function ops.unpin() -- token
  write('ZREM', PINS, ARGV[2])
end

function ops.scan() -- token, the min of the first space's keys, limit, spaces
  ops.hold()
  local found, room = {}, tonumber(ARGV[4])
  for i = 5, #ARGV do
    local keys, values = range(ARGV[i], i == 5 and ARGV[3] or '-', '+', room)
    found[i - 4], room = { keys, values }, room - #keys
    if room == 0 then break end
  end
  return found
end

function ops.begin_load() -- token, which lets a new load take over from one cut short; format
  if call('ZCOUNT', ENDS, now_ms(), '+inf') > 0 then refuse('in use') end
  if call('HEXISTS', META, 'loading') == 0 then
    if call('EXISTS', SPACES) == 1 or number_at(META, 'spaces') > 0 then refuse('holds data') end
    for _, partition in ipairs(call('HKEYS', EPOCHS)) do
      if last_seq(partition) > number_at(TRIMMED, partition) then refuse('holds data') end
    end
  end
  write('UNLINK', TURNS, OWNERS, ABOUTS, ENDS, PINS, COMMITS, COMMITTED_AT, FOLDS, LOSSES)
  write('HSET', META, 'data_format', ARGV[3])
  write('HSET', META, 'loading', ARGV[2], 'format', ARGV[3], 'spaces', call('ZCARD', SPACES))
  for _, partition in ipairs(call('HKEYS', EPOCHS)) do
    write('UNLINK', JOURNAL .. partition)
    write('HSET', DROPPED, partition, number_at(TRIMMED, partition))
  end
end

local function check_loader()
  if call('HGET', META, 'loading') ~= ARGV[2] then refuse('overtaken') end
end

function ops.wipe() -- token, and spaces that an earlier load left
  check_loader()
  for i = 3, #ARGV do
    write('UNLINK', KEYS_OF .. ARGV[i], VALUES_OF .. ARGV[i])
    delist(ARGV[i])
  end
end

function ops.load() -- token, data format, how many partitions and entries, three values for each, runs
  check_loader()
  write('HSET', META, 'data_format', math.min(ARGV[3], number_at(META, 'data_format')))
  local entries = 6 + 3 * ARGV[4]
  local keys = entries + 3 * ARGV[5]
  for i = 6, entries - 1, 3 do
    write('HSET', EPOCHS, ARGV[i], math.max(tonumber(ARGV[i + 1]), number_at(EPOCHS, ARGV[i])))
    write('HSET', TRIMMED, ARGV[i], ARGV[i + 2])
    write('HSET', DROPPED, ARGV[i], ARGV[i + 2])
  end
  for i = entries, keys - 1, 3 do write('RPUSH', JOURNAL .. ARGV[i], ARGV[i + 2]) end
  for space in runs(keys) do check(space) end
  apply(keys)
end

function ops.end_load() -- token
  check_loader()
  write('HDEL', META, 'uncounted')
  count_inherited()
  write('HDEL', META, 'loading')
end

local ok, result = pcall(ops[ARGV[1]])
if ok then return result end
local message = type(result) == 'table' and result.err or tostring(result)
if message:find('^RANKWIRE ') then return { err = message } end
return { err = (has_written and 'UNFINISHED ' or 'UNWRITTEN ') .. message }
