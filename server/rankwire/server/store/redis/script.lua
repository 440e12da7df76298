-- This script does all that Rankwire does in one shard. ARGV has the name of an operation, the
-- prefix of the shard's keys, and the operation's arguments in msgpack. `_database.py` declares
-- every key that it may touch.
--
-- Redis runs a script alone, but does not roll it back, so each operation checks everything before
-- its first write.

local PREFIX = ARGV[2] -- each kind of cell is a hash, named by the kind after this
local META = PREFIX .. 'meta' -- it also has the layout, as `format`, and the count `spaces`
local JOURNAL = PREFIX .. 'journal:' -- a list for each partition, which ends at its cell `last`
local SPACES = PREFIX .. 'spaces' -- a sorted set
local KEYS_OF, VALUES_OF = PREFIX .. 'keys:', PREFIX .. 'values:' -- a sorted set and a hash, by space

local PAGE_BYTES, UNPACK_MAX = 1048576, 1000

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

local function now_ms()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function as_table(pairs_in_a_row)
  local found = {}
  for i = 1, #pairs_in_a_row, 2 do found[pairs_in_a_row[i]] = pairs_in_a_row[i + 1] end
  return found
end

-- Cells

local function cell(kind, name)
  return tonumber(call('HGET', PREFIX .. kind, name) or 0)
end

local function cells(kind)
  return as_table(call('HGETALL', PREFIX .. kind))
end

local function set_cell(kind, name, text) -- false deletes
  if text then write('HSET', PREFIX .. kind, name, text) else write('HDEL', PREFIX .. kind, name) end
end

local function passes(checks)
  for kind, ranges in pairs(checks) do
    for name, range in pairs(ranges) do
      local number = cell(kind, name)
      if number < range[1] or number > range[2] then return false end
    end
  end
  return true
end

-- Layouts. Only this section knows layout 1, which a backup reads without changing it. It counted
-- nothing, numbered a journal from its start, and had sorted sets for leases and pins.

local is_layout_1 = cell('meta', 'format') == 1

if is_layout_1 then
  local hash_cell, hash_cells, set_hash_cell = cell, cells, set_cell
  function cell(kind, name)
    if kind == 'last' then return hash_cell('dropped', name) + call('LLEN', JOURNAL .. name) end
    if kind == 'pins' then return tonumber(call('ZSCORE', PREFIX .. kind, name) or 0) end
    return hash_cell(kind, name)
  end
  function cells(kind)
    if kind == 'ends' or kind == 'pins' then
      return as_table(call('ZRANGE', PREFIX .. kind, 0, -1, 'WITHSCORES'))
    end
    local found = hash_cells(kind == 'last' and 'epochs' or kind)
    for name in pairs(kind == 'last' and found or {}) do found[name] = tostring(cell(kind, name)) end
    if kind == 'meta' then found.data_format, found.loading = '1', found.loading and '1' end
    return found
  end
  function set_cell(kind, name, text)
    if kind ~= 'pins' then return set_hash_cell(kind, name, text) end
    if text then write('ZADD', PREFIX .. kind, text, name) else write('ZREM', PREFIX .. kind, name) end
  end
end

function ops.layout(current) -- which is assumed if the shard has lost its own number
  local has_data = call('EXISTS', PREFIX .. 'epochs', PREFIX .. 'last', SPACES) > 0
  return tonumber(call('HGET', META, 'format') or has_data and current or 0)
end

function ops.set_up(current)
  even_if_full() -- a replica refuses this
  if is_layout_1 then
    if call('ZCOUNT', PREFIX .. 'ends', now_ms(), '+inf') > 0 then error({ err = 'IN_USE' }) end
    local entries, loading = 0, cells('meta').loading
    for partition, last in pairs(cells('last')) do
      write('HSET', PREFIX .. 'last', partition, last)
      entries = entries + last
    end
    write('HSET', PREFIX .. 'commits', '-1', entries)
    write('HSET', META, 'format', 2, 'data_format', 1, 'spaces', call('ZCARD', SPACES))
    if loading then write('HSET', META, 'loading', loading) end
    for _, kind in ipairs({ 'ends', 'abouts', 'owners', 'turns', 'dropped', 'pins' }) do
      write('UNLINK', PREFIX .. kind)
    end
  end
  return write('HSETNX', META, 'format', current)
end

-- Spaces. Eviction takes whole keys, so another key always records what each should hold.

local function is_list_whole()
  return is_layout_1 or call('ZCARD', SPACES) == cell('meta', 'spaces')
end

local function is_whole(space)
  local size = call('HLEN', VALUES_OF .. space)
  return size == call('ZCARD', KEYS_OF .. space) and (size == 0) == not call('ZSCORE', SPACES, space)
end

local function refuse_space(space)
  error({ err = 'BROKEN ' .. space:gsub('.', function(char) return ('%02x'):format(char:byte()) end) })
end

local checked = {}

local function check_space(space)
  if checked[space] then return end
  if not next(checked) and not is_list_whole() then error({ err = 'UNLISTED' }) end
  checked[space] = is_whole(space) or refuse_space(space)
end

local function enlist(space)
  if write('ZADD', SPACES, '0', space) == 1 then write('HINCRBY', META, 'spaces', 1) end
end

local function delist(space)
  if write('ZREM', SPACES, space) == 1 then write('HINCRBY', META, 'spaces', -1) end
end

local function index(space, fields, first, last) -- of keys with their values
  local members = {}
  for i = first, last, 2 do
    members[i - first + 1], members[i - first + 2] = '0', fields[i]
  end
  write('ZADD', KEYS_OF .. space, unpack(members))
end

local function change_keys(space, puts, deletes) -- `puts` has keys and their values in turn
  if #puts > 0 and write('HSET', VALUES_OF .. space, unpack(puts)) > 0 then
    index(space, puts, 1, #puts)
    enlist(space)
  end
  if #deletes > 0 and write('HDEL', VALUES_OF .. space, unpack(deletes)) > 0 then
    write('ZREM', KEYS_OF .. space, unpack(deletes))
    if call('EXISTS', KEYS_OF .. space) == 0 then delist(space) end
  end
end

local function range(space, min, max, limit)
  check_space(space)
  local keys, values = call('ZRANGEBYLEX', KEYS_OF .. space, min, max, 'LIMIT', 0, limit), {}
  for i = 1, #keys, UNPACK_MAX do
    local last = math.min(#keys, i + UNPACK_MAX - 1)
    for j, value in ipairs(call('HMGET', VALUES_OF .. space, unpack(keys, i, last))) do
      values[i + j - 1] = value or refuse_space(space)
    end
  end
  return { keys, values }
end

-- Operations

local function before_oldest(partition)
  return cell('last', partition) - call('LLEN', JOURNAL .. partition)
end

function ops.write(checks, drops, partitions, runs, changes, add, is_new_data) -- entries follow in ARGV
  if not passes(checks) then return false end
  for _, run in ipairs(runs) do check_space(run[1]) end
  if not is_new_data then even_if_full() end
  for partition, through in pairs(drops) do
    local count = math.min(through - before_oldest(partition), 2 ^ 31)
    if count > 0 then write('LTRIM', JOURNAL .. partition, count, -1) end
  end
  for i, partition in ipairs(partitions) do write('RPUSH', JOURNAL .. partition, ARGV[3 + i]) end
  for _, run in ipairs(runs) do change_keys(unpack(run)) end
  for kind, named in pairs(changes) do
    for name, text in pairs(named) do set_cell(kind, name, text) end
  end
  return add and write('HINCRBY', PREFIX .. add[1], add[2], add[3]) or 0
end

function ops.touch() -- gives WAIT a write to wait for
  even_if_full()
  return write('HSET', META, 'touched', 1)
end

function ops.read(kinds, partitions) -- the partitions whose oldest and newest entries are wanted
  local found = { oldest = {}, newest = {} }
  for _, kind in ipairs(kinds) do found[kind] = cells(kind) end
  for _, partition in ipairs(partitions) do
    local before, last = before_oldest(partition), cell('last', partition)
    if before < last then
      found.oldest[partition], found.newest[partition] = ('%d'):format(before + 1), ('%d'):format(last)
    end
  end
  return { now_ms(), cjson.encode(found) }
end

function ops.entries(partition, after, last)
  local before, entries, size = before_oldest(partition), {}, 0
  local from, to = math.max(0, after - before), last - before - 1
  for at = from, to, 16 do
    for _, entry in ipairs(call('LRANGE', JOURNAL .. partition, at, math.min(to, at + 15))) do
      entries[#entries + 1], size = entry, size + #entry
      if size >= PAGE_BYTES then return { before + from + 1, entries } end
    end
  end
  return { before + from + 1, entries }
end

function ops.get(checks, keys)
  if not passes(checks) then return false end
  local values = {}
  for i, key in ipairs(keys) do
    check_space(key[1])
    values[i] = call('HGET', VALUES_OF .. key[1], key[2])
  end
  return values
end

function ops.range(checks, ...)
  return passes(checks) and range(...)
end

function ops.spaces(min, limit)
  if not is_list_whole() then error({ err = 'UNLISTED' }) end
  return call('ZRANGEBYLEX', SPACES, min, '+', 'LIMIT', 0, limit)
end

function ops.scan(spaces, min, room) -- `min` is for the keys of the first space
  local found = {}
  for i, space in ipairs(spaces) do
    found[i] = range(space, i == 1 and min or '-', '+', room)
    room = room - #found[i][1]
    if room == 0 then break end
  end
  return found
end

function ops.broken(spaces)
  local broken = {}
  for _, space in ipairs(spaces) do
    if not is_whole(space) then broken[#broken + 1] = space end
  end
  return broken
end

function ops.reindex(space, cursor) -- rebuilds the index from the values; returns a cursor
  even_if_full()
  if cursor == '0' then write('UNLINK', KEYS_OF .. space) end
  local further, fields = unpack(call('HSCAN', VALUES_OF .. space, cursor, 'COUNT', UNPACK_MAX))
  for i = 1, #fields, UNPACK_MAX do index(space, fields, i, math.min(#fields, i + UNPACK_MAX - 1)) end
  if call('EXISTS', VALUES_OF .. space) == 1 then enlist(space) else delist(space) end
  return further
end

function ops.recount_spaces(current)
  even_if_full()
  write('HSETNX', META, 'format', current)
  return write('HSET', META, 'spaces', call('ZCARD', SPACES))
end

local ok, result = pcall(ops[ARGV[1]], unpack((cmsgpack.unpack(ARGV[3]))))
if ok then return result end
local message = type(result) == 'table' and result.err or tostring(result)
return { err = (has_written and 'UNFINISHED ' or 'UNWRITTEN ') .. message }
