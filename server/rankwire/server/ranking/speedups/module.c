#include "speedups.h"

static struct PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "rankwire.server.ranking._speedups",
    .m_size = -1,
};

PyMODINIT_FUNC
PyInit__speedups(void)
{
    PyObject *module = PyModule_Create(&definition);
    if (module != NULL
        && (PyModule_AddType(module, &PackerType) < 0
            || PyModule_AddType(module, &RowTableType) < 0 || add_sublists_type(module) < 0)) {
        Py_CLEAR(module);
    }
    return module;
}
