#include "cpu/runtime/machine.h"

#include "os/workers.h"

static struct machine facts;

static void read_facts(void) {
    facts = (struct machine){os_processor_facts(), os_memory_facts()};
}

const struct machine *machine(void) {
    static os_once_flag once;
    os_once(&once, read_facts);
    return &facts;
}
