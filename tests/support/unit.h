/* cmocka, with the headers that it expects to come first. */
#ifndef CUDASHIM_TESTS_UNIT_H
#define CUDASHIM_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#endif
