#include "os/thread_word.h"

#include <windows.h>

static DWORD slot = TLS_OUT_OF_INDEXES;

/* For a host that has used up the slots. */
static _Thread_local void *spare_word;

void *thread_word(void) {
    DWORD saved_error = GetLastError();
    void *word = slot == TLS_OUT_OF_INDEXES ? spare_word : TlsGetValue(slot);
    SetLastError(saved_error);
    return word;
}

bool thread_word_set(void *word) {
    if (slot != TLS_OUT_OF_INDEXES)
        return TlsSetValue(slot, word);
    spare_word = word;
    return true;
}

/* Unlike a callback of FlsAlloc, this runs for threads only: not for fibres, nor when the process ends. */
static void NTAPI notice(void *module, DWORD reason, void *reserved) {
    (void)module, (void)reserved;
    if (reason == DLL_PROCESS_ATTACH)
        slot = TlsAlloc();
    void *word = reason == DLL_THREAD_DETACH && slot != TLS_OUT_OF_INDEXES ? thread_word() : NULL;
    if (word)
        per_thread_end(word);
}

__attribute__((section(".CRT$XLF"), used)) static const PIMAGE_TLS_CALLBACK callback = notice;
