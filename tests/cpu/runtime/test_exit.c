/* The checks are in exit_plugin.c. */
void start_work(void);

int main(void) {
    start_work();
    return 1;
}
