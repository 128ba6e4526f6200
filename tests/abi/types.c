/* Gives abidiff a root for each type that users' binaries depend on. Add one for each new function of
 * cudashim.h. The library is only ever read. */
#include "bind/resolve.h"
#include "cudashim.h"
#include "os/modules.h"

#define TYPE_OF(function) __typeof__(&(function)) type_of_##function

TYPE_OF(cudashim_free);
TYPE_OF(cudashim_library_backend);
TYPE_OF(cudashim_library_path);
TYPE_OF(cudashim_process_backend);
TYPE_OF(cudashim_report);
TYPE_OF(cudashim_set);
TYPE_OF(cudashim_set_log_callback);
TYPE_OF(cudashim_version);

const struct slot *type_of_slot;
enum library type_of_library;
enum note type_of_note;
