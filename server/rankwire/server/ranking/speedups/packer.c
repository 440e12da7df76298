/* The twin of `Packer` in _packing.py, which describes the layout of a row. */

#include "speedups.h"

#define SIGN_BIT ((uint64_t)1 << 63)
#define EPOCH ((int64_t)1 << 48)
#define TIME_DIGITS 13
#define ARRIVAL_DIGITS 12
#define TIME_MAX (((int64_t)1 << 4 * TIME_DIGITS) - 1)
#define ARRIVAL_MAX (((int64_t)1 << 4 * ARRIVAL_DIGITS) - 1)

typedef struct {
    PyObject_HEAD
    int is_float, is_descending, is_subscore_descending, goes_by_time, is_latest_first;
    unsigned char exact_header;
    PyObject *encode, *decode, *decode_exact;
} Packer;

static char *
write_bytes(char *out, const char *bytes, Py_ssize_t size)
{
    memcpy(out, bytes, (size_t)size);
    return out + size;
}

static char *
write_key(char *out, uint64_t key)
{
    for (int shift = 56; shift >= 0; shift -= 8) {
        *out++ = (char)(key >> shift);
    }
    return out;
}

static char *
write_hex(char *out, int64_t number, int digits)
{
    while (digits--) {
        *out++ = "0123456789abcdef"[number >> 4 * digits & 15];
    }
    return out;
}

/* The functions that read a field set an error and return 0 if they fail. */

static uint64_t
int_key(PyObject *record, PyObject *field, bool is_descending)
{
    PyObject *given = PyObject_GetAttr(record, field);
    PyObject *number = given == NULL ? NULL : PyNumber_Long(given);
    uint64_t bits = number == NULL ? 0 : (uint64_t)PyLong_AsLongLong(number);
    Py_XDECREF(given);
    Py_XDECREF(number);
    return (is_descending ? ~bits : bits) ^ SIGN_BIT;
}

static uint64_t
float_key(PyObject *record, bool is_descending)
{
    PyObject *score = PyObject_GetAttr(record, names.score);
    if (score == NULL) {
        return 0;
    }
    double number = PyLong_CheckExact(score) ? PyLong_AsDouble(score) : PyFloat_AsDouble(score);
    Py_DECREF(score);
    number = is_descending ? -number : number;
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return number < 0 ? ~bits : bits | SIGN_BIT;
}

static int64_t
time_of(PyObject *record, PyObject *at_ms)
{
    PyObject *given =
        at_ms == Py_None ? PyObject_GetAttr(record, names.updated_at) : Py_NewRef(at_ms);
    if (given == NULL) {
        return 0;
    }
    int overflow;
    int64_t time = PyLong_AsLongLongAndOverflow(given, &overflow);
    Py_DECREF(given);
    if (overflow > 0 || time > TIME_MAX - EPOCH) {
        return TIME_MAX;
    }
    return overflow < 0 || time < -EPOCH ? 0 : time + EPOCH;
}

static bool
is_canonical_integer(const char *text, Py_ssize_t size)
{
    Py_ssize_t first = text[0] == '-';
    for (Py_ssize_t at = first; at < size; at++) {
        if (text[at] < '0' || text[at] > '9') {
            return false;
        }
    }
    return size > first && (text[first] != '0' || size == 1);
}

static char *
write_id_key(char *out, const char *text, Py_ssize_t size, bool is_integer)
{
    if (!is_integer) {
        *out++ = 3;
        return write_bytes(out, text, size);
    }
    char flip = text[0] == '-' ? (char)0xff : 0;
    *out++ = flip ? 1 : 2;
    *out++ = (char)size ^ flip;
    for (Py_ssize_t at = 0; at < size; at++) {
        *out++ = text[at] ^ flip;
    }
    return out;
}

/* Return a new row that ends with the record. The caller writes the sort key before it. */
static PyObject *
new_row(Packer *self, Py_ssize_t key_size, PyObject *record)
{
    PyObject *encoded = PyObject_CallOneArg(self->encode, record), *row = NULL;
    if (encoded != NULL && check_bytes(encoded)) {
        row = PyBytes_FromStringAndSize(NULL, key_size + PyBytes_GET_SIZE(encoded));
    }
    if (row != NULL) {
        write_bytes(PyBytes_AS_STRING(row) + key_size, PyBytes_AS_STRING(encoded),
                    PyBytes_GET_SIZE(encoded));
    }
    Py_XDECREF(encoded);
    return row;
}

static Py_ssize_t
checked_key_size(PyObject *row)
{
    Py_ssize_t size = check_bytes(row) ? sort_key_size(row) : -1;
    if (size == 0) {
        PyErr_SetString(PyExc_ValueError, "this is not a row");
    }
    return Py_MAX(size, 0);
}

/* Methods */

static PyObject *
Packer_pack(Packer *self, PyObject *const *args, Py_ssize_t count)
{
    if (!check_count(count, 4) || !check_bytes(args[2])) {
        return NULL;
    }
    PyObject *record = args[0], *tiebreak = args[2];
    uint64_t score = self->is_float ? float_key(record, self->is_descending)
                                    : int_key(record, names.score, self->is_descending);
    uint64_t subscore =
        PyErr_Occurred() ? 0 : int_key(record, names.subscore, self->is_subscore_descending);
    int64_t time = !self->goes_by_time || PyErr_Occurred() ? 0 : time_of(record, args[3]);
    int64_t arrival = PyErr_Occurred() ? 0 : PyLong_AsLongLong(args[1]);
    PyObject *player = PyErr_Occurred() ? NULL : PyObject_GetAttr(record, names.player);
    Py_ssize_t size;
    const char *id = player == NULL ? NULL : PyUnicode_AsUTF8AndSize(player, &size);
    if (id == NULL) {
        Py_XDECREF(player);
        return NULL;
    }
    bool is_integer = is_canonical_integer(id, size);
    if (size == 0 || (is_integer && size > 255) || arrival < 0 || arrival > ARRIVAL_MAX) {
        Py_DECREF(player);
        return PyErr_Format(PyExc_ValueError, "the id or the arrival is out of range");
    }
    Py_ssize_t time_size = self->goes_by_time ? 1 + TIME_DIGITS + ARRIVAL_DIGITS : 0;
    Py_ssize_t id_size = 1 + is_integer + size;
    PyObject *row = new_row(
        self, STANDING_BYTES + PyBytes_GET_SIZE(tiebreak) + time_size + id_size + 1, record);
    if (row != NULL) {
        char *out = write_key(write_key(PyBytes_AS_STRING(row), score), subscore);
        out = write_bytes(out, PyBytes_AS_STRING(tiebreak), PyBytes_GET_SIZE(tiebreak));
        if (self->goes_by_time) {
            bool flips = self->is_latest_first;
            *out++ = flips ? '+' : 't';
            out = write_hex(out, flips ? TIME_MAX - time : time, TIME_DIGITS);
            out = write_hex(out, flips ? ARRIVAL_MAX - arrival : arrival, ARRIVAL_DIGITS);
        }
        *write_id_key(out, id, size, is_integer) = 0;
    }
    Py_DECREF(player);
    return row;
}

static PyObject *
Packer_with_contents(Packer *self, PyObject *const *args, Py_ssize_t count)
{
    Py_ssize_t key_size = check_count(count, 2) ? checked_key_size(args[0]) : 0;
    PyObject *row = key_size == 0 ? NULL : new_row(self, key_size, args[1]);
    if (row != NULL) {
        write_bytes(PyBytes_AS_STRING(row), PyBytes_AS_STRING(args[0]), key_size);
    }
    return row;
}

static PyObject *
Packer_with_score(Packer *self, PyObject *const *args, Py_ssize_t count)
{
    PyObject *row = Packer_with_contents(self, args, count);
    if (row != NULL) {
        write_key(PyBytes_AS_STRING(row), float_key(args[1], self->is_descending));
    }
    if (PyErr_Occurred()) {
        Py_CLEAR(row);
    }
    return row;
}

static PyObject *
Packer_unpack(Packer *self, PyObject *row)
{
    Py_ssize_t key_size = checked_key_size(row);
    if (key_size == 0) {
        return NULL;
    }
    const char *start = PyBytes_AS_STRING(row) + key_size;
    PyObject *encoded = PyBytes_FromStringAndSize(start, PyBytes_GET_SIZE(row) - key_size);
    if (encoded == NULL) {
        return NULL;
    }
    bool is_exact = (unsigned char)*start == self->exact_header;
    PyObject *record = PyObject_CallOneArg(is_exact ? self->decode_exact : self->decode, encoded);
    Py_DECREF(encoded);
    return record;
}

static PyObject *
Packer_player_of(Packer *Py_UNUSED(self), PyObject *row)
{
    if (!check_bytes(row)) {
        return NULL;
    }
    Py_ssize_t size;
    const char *id = id_in(row, &size);
    return id == NULL ? PyErr_Format(PyExc_ValueError, "this is not a row")
                      : PyBytes_FromStringAndSize(id, size);
}

static PyObject *
Packer_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    const char *score, *order, *subscore_order, *ties;
    PyObject *encode, *decode, *decode_exact;
    unsigned char exact_header;
    if (!PyArg_ParseTuple(args, "(ssss)(OOOb)", &score, &order, &subscore_order, &ties, &encode,
                          &decode, &decode_exact, &exact_header)) {
        return NULL;
    }
    Packer *self = (Packer *)type->tp_alloc(type, 0);
    if (self != NULL) {
        self->is_float = strcmp(score, "float") == 0;
        self->is_descending = strcmp(order, "desc") == 0;
        self->is_subscore_descending = strcmp(subscore_order, "desc") == 0;
        self->goes_by_time = strcmp(ties, "player") != 0;
        self->is_latest_first = strcmp(ties, "latest") == 0;
        self->exact_header = exact_header;
        self->encode = Py_NewRef(encode);
        self->decode = Py_NewRef(decode);
        self->decode_exact = Py_NewRef(decode_exact);
    }
    return (PyObject *)self;
}

static void
Packer_dealloc(Packer *self)
{
    Py_DECREF(self->encode);
    Py_DECREF(self->decode);
    Py_DECREF(self->decode_exact);
    Py_TYPE(self)->tp_free(self);
}

static PyMethodDef methods[] = {
    {"pack", METHOD(Packer_pack), METH_FASTCALL, NULL},
    {"with_score", METHOD(Packer_with_score), METH_FASTCALL, NULL},
    {"with_contents", METHOD(Packer_with_contents), METH_FASTCALL, NULL},
    {"unpack", METHOD(Packer_unpack), METH_O, NULL},
    {"player_of", METHOD(Packer_player_of), METH_O, NULL},
    {0},
};

PyTypeObject PackerType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "rankwire.server.ranking._speedups.Packer",
    .tp_basicsize = sizeof(Packer),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = Packer_new,
    .tp_dealloc = (destructor)Packer_dealloc,
    .tp_methods = methods,
};
