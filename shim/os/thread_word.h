/* The one pointer for each thread that per_thread.c builds on. */
#ifndef CUDASHIM_OS_THREAD_WORD_H
#define CUDASHIM_OS_THREAD_WORD_H

#include <stdbool.h>

void *thread_word(void);
bool thread_word_set(void *word);

/* The system's side calls this as a thread ends, with a word that was not NULL and now is. */
void per_thread_end(void *word);

#endif
