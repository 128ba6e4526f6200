/* Memory for machine code that is made at run time. It is never writable and executable at once. */
#ifndef CUDASHIM_OS_CODE_H
#define CUDASHIM_OS_CODE_H

#include "os/files.h"

/* An executable copy that starts on a page, or NULL. */
void *os_code_create(const void *bytes, size_t size);
void os_code_free(void *code, size_t size);

/* Whether nobody but this user can have written the file. */
bool os_may_hold_code(const struct file *file);

#endif
