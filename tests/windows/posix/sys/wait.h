/* What Windows lacks. The tests that run there never ask for it. */
#ifndef CUDASHIM_TESTS_WAIT_H
#define CUDASHIM_TESTS_WAIT_H

#define SIGCHLD 0
#define fork() (abort(), -1)
#define wait(status) (abort(), *(status))
#define pipe(ends) (abort(), (ends)[0] = (ends)[1] = -1)

#endif
