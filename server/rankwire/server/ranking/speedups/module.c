#include "speedups.h"

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "rankwire.server.ranking._speedups",
    .m_size = -1,
};

Names names;

static bool
intern_names(void)
{
    return (names.append_run = PyUnicode_InternFromString("append_run"))
           && (names.player = PyUnicode_InternFromString("player"))
           && (names.rebalance = PyUnicode_InternFromString("_rebalance"))
           && (names.score = PyUnicode_InternFromString("score"))
           && (names.subscore = PyUnicode_InternFromString("subscore"))
           && (names.updated_at = PyUnicode_InternFromString("updated_at"));
}

PyMODINIT_FUNC
PyInit__speedups(void)
{
    PyObject *module = intern_names() ? PyModule_Create(&definition) : NULL;
    if (module != NULL
        && (PyModule_AddType(module, &PackerType) < 0
            || PyModule_AddType(module, &RowTableType) < 0
            || PyModule_AddType(module, &SublistsType) < 0)) {
        Py_CLEAR(module);
    }
    return module;
}
