/* The twin of `ByPlayer` in _tables.py, for rows only.
 *
 * A row contains its player's id, so this table keeps no keys. A slot is a row and 32 bits of the
 * id's hash, which is Python's own and therefore secret. Slots are probed linearly. A large table
 * is split into shards, which grow one at a time, so that growing never stops the event loop.
 */

#include "speedups.h"

#define SHARDS 256
#define SPLIT_AT 16384

#pragma pack(push, 4) /* without padding, a slot takes a quarter less */
typedef struct {
    PyObject *row; /* NULL in a free slot */
    uint32_t hash;
} Slot;
#pragma pack(pop)

typedef struct {
    Slot *slots;
    size_t size, capacity;
} Shard;

typedef struct {
    PyObject_HEAD
    Py_ssize_t size;
    Shard *shards; /* points to `only`, until the table is split */
    uint32_t shard_mask;
    Shard only;
} RowTable;

static bool
is_row_of(PyObject *row, PyObject *player)
{
    Py_ssize_t size;
    const char *id = id_in(row, &size);
    return id != NULL && size == PyBytes_GET_SIZE(player)
           && memcmp(id, PyBytes_AS_STRING(player), (size_t)size) == 0;
}

/* The hash's low bits pick the shard, and its high bits the slot. Any capacity will do. */
static size_t
home_of(const Shard *shard, uint32_t hash)
{
    return (size_t)((uint64_t)hash * shard->capacity >> 32);
}

static size_t
next_of(const Shard *shard, size_t at)
{
    return at + 1 == shard->capacity ? 0 : at + 1;
}

static Slot *
find_slot(const Shard *shard, uint32_t hash, PyObject *player)
{
    if (shard->size == 0) {
        return NULL;
    }
    for (size_t at = home_of(shard, hash); shard->slots[at].row != NULL; at = next_of(shard, at)) {
        if (shard->slots[at].hash == hash && is_row_of(shard->slots[at].row, player)) {
            return &shard->slots[at];
        }
    }
    return NULL;
}

static void
fill_free_slot(Shard *shard, Slot slot)
{
    size_t at = home_of(shard, slot.hash);
    while (shard->slots[at].row != NULL) {
        at = next_of(shard, at);
    }
    shard->slots[at] = slot;
    shard->size++;
}

/* Make room for one more row. A shard is at most four fifths full, and grows by half. */
static bool
make_room(Shard *shard)
{
    if (5 * (shard->size + 1) <= 4 * shard->capacity) {
        return true;
    }
    Shard grown = {.capacity = shard->capacity + shard->capacity / 2 + 4};
    if ((grown.slots = PyMem_Calloc(grown.capacity, sizeof(Slot))) == NULL) {
        PyErr_NoMemory();
        return false;
    }
    for (size_t at = 0; at < shard->capacity; at++) {
        if (shard->slots[at].row != NULL) {
            fill_free_slot(&grown, shard->slots[at]);
        }
    }
    PyMem_Free(shard->slots);
    *shard = grown;
    return true;
}

static bool
split(RowTable *self)
{
    Shard *shards = PyMem_Calloc(SHARDS, sizeof(Shard));
    bool is_whole = shards != NULL;
    for (size_t at = 0; is_whole && at < self->only.capacity; at++) {
        Slot slot = self->only.slots[at];
        if (slot.row != NULL && (is_whole = make_room(&shards[slot.hash % SHARDS]))) {
            fill_free_slot(&shards[slot.hash % SHARDS], slot);
        }
    }
    if (!is_whole) {
        for (size_t n = 0; shards != NULL && n < SHARDS; n++) {
            PyMem_Free(shards[n].slots);
        }
        PyMem_Free(shards);
        PyErr_NoMemory();
        return false;
    }
    PyMem_Free(self->only.slots);
    self->only = (Shard){0};
    self->shards = shards;
    self->shard_mask = SHARDS - 1;
    return true;
}

static uint32_t
hash_of(PyObject *player)
{
    return (uint32_t)PyObject_Hash(player); /* it cannot fail for bytes */
}

static bool
put(RowTable *self, PyObject *player, PyObject *row)
{
    if (!check_bytes(player) || !check_bytes(row)) {
        return false;
    }
    if (!is_row_of(row, player)) {
        PyErr_SetString(PyExc_ValueError, "the row is not that player's");
        return false;
    }
    if (self->size >= SPLIT_AT && self->shard_mask == 0 && !split(self)) {
        return false;
    }
    uint32_t hash = hash_of(player);
    Shard *shard = &self->shards[hash & self->shard_mask];
    Slot *slot = find_slot(shard, hash, player);
    if (slot != NULL) {
        PyObject *old = slot->row;
        slot->row = Py_NewRef(row);
        Py_DECREF(old);
        return true;
    }
    if (!make_room(shard)) {
        return false;
    }
    fill_free_slot(shard, (Slot){Py_NewRef(row), hash});
    self->size++;
    return true;
}

/* Drop a shard's rows, and return how many there were. */
static Py_ssize_t
empty(Shard *shard)
{
    Py_ssize_t size = (Py_ssize_t)shard->size;
    for (size_t at = 0; at < shard->capacity; at++) {
        Py_XDECREF(shard->slots[at].row);
    }
    PyMem_Free(shard->slots);
    *shard = (Shard){0};
    return size;
}

/* Methods */

static PyObject *
RowTable_get(RowTable *self, PyObject *player)
{
    if (!check_bytes(player)) {
        return NULL;
    }
    uint32_t hash = hash_of(player);
    Slot *slot = find_slot(&self->shards[hash & self->shard_mask], hash, player);
    return Py_NewRef(slot == NULL ? Py_None : slot->row);
}

static PyObject *
RowTable_put(RowTable *self, PyObject *const *args, Py_ssize_t count)
{
    return check_count(count, 2) && put(self, args[0], args[1]) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *
RowTable_update(RowTable *self, PyObject *rows)
{
    if (!PyDict_CheckExact(rows)) {
        return PyErr_Format(PyExc_TypeError, "expected a dict, not %s", Py_TYPE(rows)->tp_name);
    }
    PyObject *player, *row;
    for (Py_ssize_t position = 0; PyDict_Next(rows, &position, &player, &row);) {
        if (!put(self, player, row)) {
            return NULL;
        }
    }
    Py_RETURN_NONE;
}

static PyObject *
RowTable_remove(RowTable *self, PyObject *player)
{
    if (!check_bytes(player)) {
        return NULL;
    }
    uint32_t hash = hash_of(player);
    Shard *shard = &self->shards[hash & self->shard_mask];
    Slot *slot = find_slot(shard, hash, player);
    if (slot == NULL) {
        PyErr_SetObject(PyExc_KeyError, player);
        return NULL;
    }
    Py_DECREF(slot->row);
    /* Move back each later slot that a probe would otherwise not reach across the gap. */
    size_t gap = (size_t)(slot - shard->slots);
    for (size_t at = next_of(shard, gap); shard->slots[at].row != NULL; at = next_of(shard, at)) {
        size_t home = home_of(shard, shard->slots[at].hash);
        bool is_reachable = gap < at ? gap < home && home <= at : gap < home || home <= at;
        if (!is_reachable) {
            shard->slots[gap] = shard->slots[at];
            gap = at;
        }
    }
    shard->slots[gap].row = NULL;
    shard->size--;
    self->size--;
    Py_RETURN_NONE;
}

static PyObject *
RowTable_shed(RowTable *self, PyObject *Py_UNUSED(nothing))
{
    Shard *shard = self->shards;
    while (shard->size == 0 && shard < self->shards + self->shard_mask) {
        shard++;
    }
    Py_ssize_t dropped = empty(shard);
    self->size -= dropped;
    return PyBool_FromLong(dropped > 0);
}

static PyObject *
RowTable_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    RowTable *self = (RowTable *)PyType_GenericNew(type, args, keywords);
    if (self != NULL) {
        self->shards = &self->only;
    }
    return (PyObject *)self;
}

static void
RowTable_dealloc(RowTable *self)
{
    for (uint32_t n = 0; n <= self->shard_mask; n++) {
        empty(&self->shards[n]);
    }
    if (self->shards != &self->only) {
        PyMem_Free(self->shards);
    }
    Py_TYPE(self)->tp_free(self);
}

static PyMethodDef methods[] = {
    {"get", METHOD(RowTable_get), METH_O, NULL},
    {"add", METHOD(RowTable_put), METH_FASTCALL, NULL},
    {"replace", METHOD(RowTable_put), METH_FASTCALL, NULL},
    {"update", METHOD(RowTable_update), METH_O, NULL},
    {"remove", METHOD(RowTable_remove), METH_O, NULL},
    {"shed", METHOD(RowTable_shed), METH_NOARGS, NULL},
    {0},
};

static PyMemberDef members[] = {
    {"size", T_PYSSIZET, offsetof(RowTable, size), READONLY, NULL},
    {0},
};

PyTypeObject RowTableType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "rankwire.server.ranking._speedups.RowTable",
    .tp_basicsize = sizeof(RowTable),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = RowTable_new,
    .tp_dealloc = (destructor)RowTable_dealloc,
    .tp_methods = methods,
    .tp_members = members,
};
