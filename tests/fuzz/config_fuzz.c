/* The configuration file. */
#include "fuzz.h"

#include "config/config.h"
#include "util/file.h"

#include <stdio.h>
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (memmem(data, size, "_file", 5))
        return 0; /* it would read whatever path came up */
    SCOPED(Fd) file = memfd_create("weir.ini", MFD_CLOEXEC);
    Error err = {0};
    bool written = file_write(file, (Span){(const char *)data, size}, 0, &err);
    assert(written);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);

    AUTO(Config) config = config_load(&(ConfigInput){.path = path}, &err);
    if (!config) {
        assert(err.kind == ERROR_USAGE && err.message[0]);
        return 0;
    }
    VECTOR_EACH (queue, &config->queues)
        assert(!!queue->table + !!queue->function + !!queue->url == 1 && config_queue(config, queue->name) == queue);
    return 0;
}
