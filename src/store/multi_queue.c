/* Sorts the parts of multi-queue appends by their spools. */
#include "multi_queue.h"

#include "job/record.h"

static SpoolParts *parts_for(MultiQueueBatch *batch, Spool *spool)
{
    VECTOR_EACH (share, &batch->shares)
        if (share->spool == spool)
            return share;
    VECTOR_PUSH(&batch->shares, (SpoolParts){spool});
    return VECTOR_LAST(&batch->shares);
}

MultiQueueBatch multi_queue_batch_take(MessageList *waiting, size_t max_bytes)
{
    MultiQueueBatch batch = {0};
    for (size_t bytes = 0; waiting->first && bytes < max_bytes;) {
        VECTOR_PUSH(&batch.firsts, append_of(message_list_take(waiting)));
        for (Append *part = *VECTOR_LAST(&batch.firsts); part; part = part->next_part) {
            AppendGroup *group = &parts_for(&batch, part->spool)->group;
            message_list_add(&group->messages, &part->message);
            group->bytes += record_size(&part->job);
            bytes += record_size(&part->job);
        }
    }
    return batch;
}

void multi_queue_batch_free(MultiQueueBatch *batch)
{
    VECTOR_FREE(&batch->firsts);
    VECTOR_FREE(&batch->shares);
}

void multi_queue_fail(Append *first, const Error *err)
{
    for (Append *part = first, *next; part; part = next) {
        next = part->next_part;
        Spool *spool = part->spool;
        LOCKED(&spool->lock);
        spool_fail_append(spool, part, err);
    }
}
