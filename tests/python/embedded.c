/* Runs a script in one interpreter, and then in a second. */

#include <Python.h>

int main(int count, char **arguments) {
    for (int round = 0; round < 2 && count == 2; round++) {
        Py_Initialize();
        if (PyRun_SimpleString(arguments[1]) != 0 || Py_FinalizeEx() != 0) return 1;
    }
    return 0;
}
