#include "engine/runtime/c/device.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char device_error[1024];

C_API model_status device_fail(model_status status, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(device_error, sizeof device_error, format, arguments);
  va_end(arguments);
  return status;
}

C_API const char* device_last_error(void) { return device_error; }
