/* Counts the times that memory or a descriptor could not be had. What was worked out meanwhile is not to be
 * believed, wherever the failure was: a directory that could not be listed looks empty. */
#ifndef CUDASHIM_BASE_SHORTAGE_H
#define CUDASHIM_BASE_SHORTAGE_H

/* Counts an errno if it is one of these, and gives it back. */
int note_shortage(int error);

unsigned shortage_count(void);

#endif
