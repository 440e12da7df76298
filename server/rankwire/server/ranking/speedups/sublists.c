/* The twin of `Sublists` in _index.py: it searches, changes and counts a SortedKeyList's sublists.
 *
 * Reading a row of a large index is a cache miss. So a search compares numbers that are kept beside
 * the lists, and reads a row only if its number is equal. For `_maxes` these are *prefixes*: each
 * value's first eight bytes. For a sublist they are *hints*: the prefixes, scaled to 32 bits.
 * A Fenwick tree over the sublists' lengths counts the values before a sublist.
 *
 * The sublists stay ordinary lists, which the library reads. Each use of one first checks it
 * against our own record, so a change made behind our back is an error and never a crash.
 */

#include "speedups.h"

#define LINE_BYTES 64
#ifdef __GNUC__
#define PREFETCH(address) __builtin_prefetch(address, 1)
#else
#define PREFETCH(address) ((void)(address))
#endif

typedef struct {
    uint32_t *hints;
    Py_ssize_t size, capacity;
    uint64_t base; /* the prefix whose hint is 0 */
    int shift;
} Shadow;

typedef struct {
    PyObject_HEAD
    PyObject *lists, *maxes;
    Py_ssize_t len, load;
    Py_ssize_t count; /* of the sublists, and so of the items in each array below */
    Shadow *shadows;
    uint64_t *max_prefixes;
    Py_ssize_t *tree;
    bool is_counted; /* whether the tree is up to date */
} Sublists;

typedef struct {
    Py_ssize_t at, offset;
} Place;

static uint64_t
prefix_of(PyObject *value)
{
    unsigned char b[8] = {0};
    if (PyBytes_GET_SIZE(value) >= 8) {
        memcpy(b, PyBytes_AS_STRING(value), 8);
    } else {
        memcpy(b, PyBytes_AS_STRING(value), (size_t)PyBytes_GET_SIZE(value));
    }
    return (uint64_t)b[0] << 56 | (uint64_t)b[1] << 48 | (uint64_t)b[2] << 40
           | (uint64_t)b[3] << 32 | (uint64_t)b[4] << 24 | (uint64_t)b[5] << 16
           | (uint64_t)b[6] << 8 | (uint64_t)b[7];
}

static bool
sorts_before(PyObject *value, PyObject *key)
{
    if (value == key || !PyBytes_CheckExact(value)) {
        return false;
    }
    Py_ssize_t a = PyBytes_GET_SIZE(value), b = PyBytes_GET_SIZE(key);
    int order = memcmp(PyBytes_AS_STRING(value), PyBytes_AS_STRING(key), (size_t)Py_MIN(a, b));
    return order < 0 || (order == 0 && a < b);
}

/* A greater prefix never has a smaller hint, even outside the range that set the scale. */
static uint32_t
hint_of(const Shadow *shadow, PyObject *value)
{
    uint64_t prefix = prefix_of(value);
    uint64_t hint = prefix < shadow->base ? 0 : (prefix - shadow->base) >> shadow->shift;
    return (uint32_t)Py_MIN(hint, UINT32_MAX);
}

/* Return the first sublist whose last value is not below `key`, or else the last sublist. */
static Py_ssize_t
bisect_maxes(Sublists *self, PyObject *key)
{
    uint64_t prefix = prefix_of(key);
    Py_ssize_t low = 0;
    for (Py_ssize_t left = self->count; left > 1; left -= left / 2) {
        Py_ssize_t at = low + left / 2 - 1;
        bool is_before = self->max_prefixes[at] < prefix;
        if (self->max_prefixes[at] == prefix) {
            is_before = sorts_before(PyList_GET_ITEM(self->maxes, at), key);
        }
        low += left / 2 * is_before; /* a branch would be mispredicted half of the time */
    }
    return low;
}

static Py_ssize_t
bisect_sublist(const Shadow *shadow, PyObject *sublist, PyObject *key)
{
    uint32_t hint = hint_of(shadow, key);
    Py_ssize_t low = 0;
    for (Py_ssize_t left = shadow->size + 1; left > 1; left -= left / 2) {
        Py_ssize_t offset = low + left / 2 - 1;
        bool is_before = shadow->hints[offset] < hint;
        if (shadow->hints[offset] == hint) {
            is_before = sorts_before(PyList_GET_ITEM(sublist, offset), key);
        }
        low += left / 2 * is_before;
    }
    return low;
}

static bool
check_list(PyObject *list, Py_ssize_t size)
{
    if (list != NULL && PyList_CheckExact(list) && PyList_GET_SIZE(list) == size) {
        return true;
    }
    PyErr_SetString(PyExc_RuntimeError, "the sublists were changed without `_reindex`");
    return false;
}

/* Check that a search for `key` is safe. */
static bool
check_key(Sublists *self, PyObject *key)
{
    return check_bytes(key) && check_list(self->lists, self->count)
           && check_list(self->maxes, self->count);
}

/* Return a borrowed reference to a sublist, or NULL with an error. */
static PyObject *
sublist_at(Sublists *self, Py_ssize_t at)
{
    PyObject *sublist = PyList_GET_ITEM(self->lists, at);
    return check_list(sublist, self->shadows[at].size) ? sublist : NULL;
}

/* Find where `key` belongs. Return 1, or 0 if there are no sublists, or -1 with an error. */
static int
locate(Sublists *self, PyObject *key, Place *place)
{
    if (!check_key(self, key)) {
        return -1;
    }
    if (self->count == 0) {
        return 0;
    }
    place->at = bisect_maxes(self, key);
    PyObject *sublist = sublist_at(self, place->at);
    if (sublist == NULL) {
        return -1;
    }
    place->offset = bisect_sublist(&self->shadows[place->at], sublist, key);
    return 1;
}

/* Ask the cache for all that a change at `key` will need, or each line would be a separate wait. */
static void
prefetch(Sublists *self, PyObject *key)
{
    Py_ssize_t at = bisect_maxes(self, key), size = self->shadows[at].size;
    for (Py_ssize_t offset = 0; offset < size; offset += LINE_BYTES / sizeof(uint32_t)) {
        PREFETCH(self->shadows[at].hints + offset);
    }
    PyObject *sublist = PyList_GET_ITEM(self->lists, at);
    if (PyList_CheckExact(sublist) && PyList_GET_SIZE(sublist) == size) {
        for (Py_ssize_t offset = size / 2; offset < size; offset += LINE_BYTES / sizeof key) {
            PREFETCH(PySequence_Fast_ITEMS(sublist) + offset);
        }
    }
}

static bool
locate_present(Sublists *self, PyObject *value, Place *place)
{
    int found = locate(self, value, place);
    if (found > 0 && place->offset < self->shadows[place->at].size) {
        return true;
    }
    if (found >= 0) {
        PyErr_SetString(PyExc_IndexError, "the value is not in the index");
    }
    return false;
}

/* Counting */

static void
count_sublists(Sublists *self)
{
    for (Py_ssize_t at = 0; at < self->count; at++) {
        self->tree[at] = self->shadows[at].size;
    }
    for (Py_ssize_t at = 0; at < self->count; at++) {
        if ((at | (at + 1)) < self->count) {
            self->tree[at | (at + 1)] += self->tree[at];
        }
    }
    self->is_counted = true;
}

static Py_ssize_t
index_of(Sublists *self, Place place)
{
    if (!self->is_counted) {
        count_sublists(self);
    }
    Py_ssize_t index = place.offset;
    for (Py_ssize_t end = place.at; end > 0; end &= end - 1) {
        index += self->tree[end - 1];
    }
    return index;
}

/* Changing */

/* Record that a sublist has changed, and has grown by -1, 0 or 1. */
static void
note_change(Sublists *self, Py_ssize_t at, PyObject *sublist, Py_ssize_t growth)
{
    Shadow *shadow = &self->shadows[at];
    shadow->size += growth;
    self->len += growth;
    for (Py_ssize_t node = at; self->is_counted && node < self->count; node |= node + 1) {
        self->tree[node] += growth;
    }
    PyObject *last = shadow->size ? PyList_GET_ITEM(sublist, shadow->size - 1) : NULL;
    if (last != NULL && last != PyList_GET_ITEM(self->maxes, at) && PyBytes_CheckExact(last)) {
        self->max_prefixes[at] = prefix_of(last);
        PyList_SetItem(self->maxes, at, Py_NewRef(last));
    }
}

/* Making, splitting and joining sublists is rare, so `SortedIndex` does it. */
static bool
call_method(Sublists *self, PyObject *name, PyObject *new_argument)
{
    PyObject *result = new_argument == NULL
                           ? NULL
                           : PyObject_CallMethodOneArg((PyObject *)self, name, new_argument);
    Py_XDECREF(new_argument);
    Py_XDECREF(result);
    return result != NULL;
}

static bool
rebalance(Sublists *self, Py_ssize_t at)
{
    return call_method(self, names.rebalance, PyLong_FromSsize_t(at));
}

/* These two return the value's index, or -1 with an error. */

static Py_ssize_t
insert_value(Sublists *self, PyObject *value)
{
    Place place;
    int found = locate(self, value, &place);
    if (found <= 0) {
        return !found && call_method(self, names.append_run, Py_BuildValue("[O]", value)) ? 0 : -1;
    }
    Shadow *shadow = &self->shadows[place.at];
    if (shadow->size == shadow->capacity) {
        Py_ssize_t capacity = shadow->size + shadow->size / 8 + 4;
        uint32_t *grown = PyMem_Realloc(shadow->hints, (size_t)capacity * sizeof *grown);
        if (grown == NULL) {
            PyErr_NoMemory();
            return -1;
        }
        shadow->hints = grown;
        shadow->capacity = capacity;
    }
    PyObject *sublist = PyList_GET_ITEM(self->lists, place.at);
    if (PyList_Append(sublist, value) < 0) {
        return -1;
    }
    /* PyList_Insert would move the items one at a time. */
    size_t moved = (size_t)(shadow->size - place.offset);
    PyObject **item = PySequence_Fast_ITEMS(sublist) + place.offset;
    uint32_t *hint = shadow->hints + place.offset;
    memmove(item + 1, item, moved * sizeof *item);
    memmove(hint + 1, hint, moved * sizeof *hint);
    *item = value;
    *hint = hint_of(shadow, value);
    note_change(self, place.at, sublist, 1);
    Py_ssize_t index = index_of(self, place);
    return shadow->size <= 2 * self->load || rebalance(self, place.at) ? index : -1;
}

static Py_ssize_t
remove_value(Sublists *self, PyObject *value)
{
    Place place;
    if (!locate_present(self, value, &place)) {
        return -1;
    }
    PyObject *sublist = PyList_GET_ITEM(self->lists, place.at);
    if (PyList_SetSlice(sublist, place.offset, place.offset + 1, NULL) < 0) {
        return -1;
    }
    Shadow *shadow = &self->shadows[place.at];
    uint32_t *hint = shadow->hints + place.offset;
    memmove(hint, hint + 1, (size_t)(shadow->size - place.offset - 1) * sizeof *hint);
    note_change(self, place.at, sublist, -1);
    Py_ssize_t index = index_of(self, place);
    bool is_balanced = shadow->size > (self->count > 1 ? self->load / 2 : 0);
    return is_balanced || rebalance(self, place.at) ? index : -1;
}

static PyObject *
to_index(Py_ssize_t index)
{
    return index < 0 ? NULL : PyLong_FromSsize_t(index);
}

/* Methods */

static PyObject *
Sublists_insert_one(Sublists *self, PyObject *value)
{
    return to_index(insert_value(self, value));
}

static PyObject *
Sublists_remove_one(Sublists *self, PyObject *value)
{
    return to_index(remove_value(self, value));
}

static PyObject *
Sublists_replace(Sublists *self, PyObject *const *args, Py_ssize_t count)
{
    if (!check_count(count, 2) || !check_key(self, args[0]) || !check_bytes(args[1])) {
        return NULL;
    }
    if (self->count > 1) {
        prefetch(self, args[0]);
        prefetch(self, args[1]);
    }
    PyObject *before = to_index(remove_value(self, args[0]));
    PyObject *after = before == NULL ? NULL : to_index(insert_value(self, args[1]));
    PyObject *both = after == NULL ? NULL : PyTuple_Pack(2, before, after);
    Py_XDECREF(before);
    Py_XDECREF(after);
    return both;
}

static PyObject *
Sublists_swap(Sublists *self, PyObject *const *args, Py_ssize_t count)
{
    Place place;
    if (!check_count(count, 2) || !check_bytes(args[1]) || !locate_present(self, args[0], &place)) {
        return NULL;
    }
    PyObject *sublist = PyList_GET_ITEM(self->lists, place.at);
    Shadow *shadow = &self->shadows[place.at];
    shadow->hints[place.offset] = hint_of(shadow, args[1]);
    PyList_SetItem(sublist, place.offset, Py_NewRef(args[1]));
    note_change(self, place.at, sublist, 0);
    return to_index(index_of(self, place));
}

static PyObject *
Sublists_find(Sublists *self, PyObject *value)
{
    Place place;
    if (!locate_present(self, value, &place)) {
        return NULL;
    }
    PyObject *sublist = PyList_GET_ITEM(self->lists, place.at), *before = NULL, *after = NULL;
    if (place.offset > 0) {
        before = PyList_GET_ITEM(sublist, place.offset - 1);
    } else if (place.at > 0) {
        before = PyList_GET_ITEM(self->maxes, place.at - 1);
    }
    if (place.offset + 1 < PyList_GET_SIZE(sublist)) {
        after = PyList_GET_ITEM(sublist, place.offset + 1);
    } else if (place.at + 1 < self->count) {
        PyObject *next = sublist_at(self, place.at + 1);
        if (next == NULL || (after = PyList_GetItem(next, 0)) == NULL) {
            return NULL;
        }
    }
    return Py_BuildValue("nNN", index_of(self, place),
                         before == NULL ? PyBytes_FromString("") : Py_NewRef(before),
                         after == NULL ? PyBytes_FromString("") : Py_NewRef(after));
}

static PyObject *
Sublists_bisect_key_left(Sublists *self, PyObject *key)
{
    Place place;
    int found = locate(self, key, &place);
    return to_index(found > 0 ? index_of(self, place) : found);
}

static PyObject *
Sublists_loc(Sublists *self, PyObject *args)
{
    Place place;
    if (!PyArg_ParseTuple(args, "nn", &place.at, &place.offset)) {
        return NULL;
    }
    if (place.at < 0 || place.at >= self->count) {
        return PyErr_Format(PyExc_IndexError, "there is no sublist %zd", place.at);
    }
    return PyLong_FromSsize_t(index_of(self, place));
}

static PyObject *
Sublists_pos(Sublists *self, PyObject *number)
{
    Py_ssize_t index = PyLong_AsSsize_t(number);
    if (index == -1 && PyErr_Occurred()) {
        return NULL;
    }
    if (index < -self->len || index >= self->len) {
        return PyErr_Format(PyExc_IndexError, "there is no index %zd", index);
    }
    if (!self->is_counted) {
        count_sublists(self);
    }
    Place place = {0, index < 0 ? index + self->len : index};
    Py_ssize_t step = 1;
    while (2 * step <= self->count) {
        step *= 2;
    }
    for (; step > 0; step /= 2) {
        if (place.at + step <= self->count && self->tree[place.at + step - 1] <= place.offset) {
            place.at += step;
            place.offset -= self->tree[place.at - 1];
        }
    }
    return Py_BuildValue("nn", place.at, place.offset);
}

static bool
make_shadow(Shadow *shadow, PyObject *sublist)
{
    if (!PyList_CheckExact(sublist) || PyList_GET_SIZE(sublist) == 0) {
        PyErr_SetString(PyExc_TypeError, "a sublist is a list that is not empty");
        return false;
    }
    Py_ssize_t size = PyList_GET_SIZE(sublist);
    for (Py_ssize_t offset = 0; offset < size; offset++) {
        if (!check_bytes(PyList_GET_ITEM(sublist, offset))) {
            return false;
        }
    }
    uint32_t *hints = PyMem_New(uint32_t, (size_t)size);
    if (hints == NULL) {
        PyErr_NoMemory();
        return false;
    }
    *shadow = (Shadow){hints, size, size, prefix_of(PyList_GET_ITEM(sublist, 0)), 0};
    uint64_t range = prefix_of(PyList_GET_ITEM(sublist, size - 1)) - shadow->base;
    if (range == 0) { /* as in a new index, which may get any values */
        shadow->base = 0;
        range = UINT64_MAX;
    }
    while (range >> shadow->shift > UINT32_MAX) {
        shadow->shift++;
    }
    for (Py_ssize_t offset = 0; offset < size; offset++) {
        hints[offset] = hint_of(shadow, PyList_GET_ITEM(sublist, offset));
    }
    return true;
}

static bool
make_room(Sublists *self, Py_ssize_t count)
{
    size_t room = (size_t)(count | 15); /* most calls then ask for the size that it has */
    void *shadows = PyMem_Realloc(self->shadows, room * sizeof *self->shadows);
    self->shadows = shadows == NULL ? self->shadows : shadows;
    void *max_prefixes = PyMem_Realloc(self->max_prefixes, room * sizeof *self->max_prefixes);
    self->max_prefixes = max_prefixes == NULL ? self->max_prefixes : max_prefixes;
    void *tree = PyMem_Realloc(self->tree, room * sizeof *self->tree);
    self->tree = tree == NULL ? self->tree : tree;
    if (shadows == NULL || max_prefixes == NULL || tree == NULL) {
        PyErr_NoMemory();
        return false;
    }
    return true;
}

static PyObject *
Sublists_reindex(Sublists *self, PyObject *args)
{
    Py_ssize_t start, stop;
    if (!PyArg_ParseTuple(args, "nn", &start, &stop)) {
        return NULL;
    }
    bool has_lists = self->lists != NULL && PyList_CheckExact(self->lists);
    Py_ssize_t count = has_lists ? PyList_GET_SIZE(self->lists) : -1;
    Py_ssize_t kept = self->count - Py_MAX(Py_MIN(stop, self->count), 0); /* after the new ones */
    Py_ssize_t new_stop = count - kept;
    if (start < 0 || start > self->count - kept || start > new_stop) {
        return PyErr_Format(PyExc_IndexError, "there were no sublists %zd to %zd", start, stop);
    }
    if (!make_room(self, Py_MAX(count, self->count))) {
        return NULL;
    }
    stop = self->count - kept;
    for (Py_ssize_t at = start; at < stop; at++) {
        PyMem_Free(self->shadows[at].hints);
    }
    memmove(self->shadows + new_stop, self->shadows + stop, (size_t)kept * sizeof(Shadow));
    memmove(self->max_prefixes + new_stop, self->max_prefixes + stop, (size_t)kept * 8);
    memset(self->shadows + start, 0, (size_t)(new_stop - start) * sizeof(Shadow));
    memset(self->max_prefixes + start, 0, (size_t)(new_stop - start) * 8);
    self->count = count;
    self->is_counted = false;
    for (Py_ssize_t at = start; at < new_stop; at++) {
        PyObject *sublist = PyList_GET_ITEM(self->lists, at);
        if (!make_shadow(&self->shadows[at], sublist)) {
            return NULL;
        }
        self->max_prefixes[at] = prefix_of(PyList_GET_ITEM(sublist, PyList_GET_SIZE(sublist) - 1));
    }
    Py_RETURN_NONE;
}

static void
Sublists_dealloc(Sublists *self)
{
    for (Py_ssize_t at = 0; at < self->count; at++) {
        PyMem_Free(self->shadows[at].hints);
    }
    PyMem_Free(self->shadows);
    PyMem_Free(self->max_prefixes);
    PyMem_Free(self->tree);
    Py_XDECREF(self->lists);
    Py_XDECREF(self->maxes);
    Py_TYPE(self)->tp_free(self);
}

static PyMethodDef methods[] = {
    {"insert_one", METHOD(Sublists_insert_one), METH_O, NULL},
    {"remove_one", METHOD(Sublists_remove_one), METH_O, NULL},
    {"replace", METHOD(Sublists_replace), METH_FASTCALL, NULL},
    {"swap", METHOD(Sublists_swap), METH_FASTCALL, NULL},
    {"find", METHOD(Sublists_find), METH_O, NULL},
    {"bisect_key_left", METHOD(Sublists_bisect_key_left), METH_O, NULL},
    {"_loc", METHOD(Sublists_loc), METH_VARARGS, NULL},
    {"_pos", METHOD(Sublists_pos), METH_O, NULL},
    {"_reindex", METHOD(Sublists_reindex), METH_VARARGS, NULL},
    {0},
};

static PyMemberDef members[] = {
    {"_lists", T_OBJECT_EX, offsetof(Sublists, lists), 0, NULL},
    {"_maxes", T_OBJECT_EX, offsetof(Sublists, maxes), 0, NULL},
    {"_len", T_PYSSIZET, offsetof(Sublists, len), 0, NULL},
    {"_load", T_PYSSIZET, offsetof(Sublists, load), 0, NULL},
    {0},
};

PyTypeObject SublistsType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "rankwire.server.ranking._speedups.Sublists",
    .tp_basicsize = sizeof(Sublists),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = (destructor)Sublists_dealloc,
    .tp_methods = methods,
    .tp_members = members,
};
