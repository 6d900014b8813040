#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(Error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->code = ERROR_OTHER;
}

void error_no_memory(Error *error) {
    error_set(error, "out of host memory");
    error->code = ERROR_OUT_OF_MEMORY;
}

void error_prefix(Error *error, const char *format, ...) {
    Error context;
    Error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context.message, sizeof context.message, format, arguments);
    va_end(arguments);
    error_set(error, "%s: %s", context.message, cause.message);
    error->code = cause.code;
}
