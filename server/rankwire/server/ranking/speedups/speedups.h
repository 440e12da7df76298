/* Three classes of the ranking package, in C. Each has a twin in Python, which is its
 * specification: see the module that each file names. They hold no rule of scoring.
 */

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <structmember.h>

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* A row starts with its score and its subscore. */
#define STANDING_BYTES 16

#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

typedef struct {
    PyObject *append_run, *player, *rebalance, *score, *subscore, *updated_at;
} Names;

Py_LOCAL_SYMBOL extern Names names; /* of attributes */
Py_LOCAL_SYMBOL extern PyTypeObject PackerType, RowTableType, SublistsType;

static inline bool
check_count(Py_ssize_t given, Py_ssize_t wanted)
{
    if (given != wanted) {
        PyErr_Format(PyExc_TypeError, "expected %zd arguments, got %zd", wanted, given);
    }
    return given == wanted;
}

/* A subclass could run code when it is hashed or freed, in the middle of a change. */
static inline bool
check_bytes(PyObject *value)
{
    if (!PyBytes_CheckExact(value)) {
        PyErr_Format(PyExc_TypeError, "expected bytes, not %s", Py_TYPE(value)->tp_name);
        return false;
    }
    return true;
}

/* Return the length of a row's sort key with its NUL, or 0 if this is not a row. */
static inline Py_ssize_t
sort_key_size(PyObject *row)
{
    const char *start = PyBytes_AS_STRING(row);
    Py_ssize_t rest = PyBytes_GET_SIZE(row) - STANDING_BYTES;
    const char *nul = rest > 0 ? memchr(start + STANDING_BYTES, 0, (size_t)rest) : NULL;
    return nul == NULL ? 0 : nul - start + 1;
}

/* Return the player's id in a row, or NULL. It is the first item of an array in msgpack. */
static inline const char *
id_in(PyObject *row, Py_ssize_t *size)
{
    const unsigned char *bytes = (const unsigned char *)PyBytes_AS_STRING(row);
    Py_ssize_t at = sort_key_size(row) + 1;
    if (at == 1 || at + 3 > PyBytes_GET_SIZE(row)) {
        return NULL;
    }
    unsigned char marker = bytes[at++];
    if (marker == 0xda) { /* str 16 */
        *size = bytes[at] << 8 | bytes[at + 1];
        at += 2;
    } else { /* str 8, or fixstr */
        *size = marker == 0xd9 ? bytes[at++] : marker & 0x1f;
    }
    return at + *size <= PyBytes_GET_SIZE(row) ? (const char *)bytes + at : NULL;
}
