/* A fixed-size table of recent idempotency keys. */
#include "ingest/key_cache.h"

#include <xxhash.h>

/* A new key takes the place of whichever shares its slot. */
enum { SLOTS = 1 << 16 };

typedef struct {
    XXH128_hash_t key;
    uint64_t body, group; /* hashes; 0 for no group */
    JobId id;
    uint32_t rows;
    Micros accepted_at;
    Micros expires_at; /* from here on the job may have expired, which frees its key */
} KeySlot;

struct KeyCache {
    pthread_mutex_t lock;
    KeySlot slots[SLOTS]; /* under lock */
};

KeyCache *key_cache_new(void)
{
    KeyCache *keys = NEW(KeyCache);
    pthread_mutex_init(&keys->lock, NULL);
    return keys;
}

void key_cache_free(KeyCache *keys)
{
    free(keys);
}

static KeySlot identify(const Post *post)
{
    Span queue = span_of(queue_name(post->queue)), key = span_of(post->options.key), body = post->append.job.body;
    const char *group = post->options.group;
    return (KeySlot){
        .key = XXH3_128bits_withSeed(key.data, key.size, XXH3_64bits(queue.data, queue.size)),
        .body = (uint64_t)job_body_hash(&post->options, body),
        .group = group ? XXH3_64bits(group, UUID_LENGTH) : 0,
    };
}

void key_cache_add(KeyCache *keys, const Post *post)
{
    const Job *job = &post->append.job;
    KeySlot slot = identify(post);
    slot.id = job_id(post->append.lane, job);
    slot.rows = job->rows;
    slot.accepted_at = job->accepted_at;
    slot.expires_at = post->options.ttl ? job->accepted_at + post->options.ttl : NEVER;
    LOCKED(&keys->lock);
    keys->slots[slot.key.low64 % SLOTS] = slot;
}

bool key_cache_find(KeyCache *keys, const Post *post, FirstJob *first)
{
    AUTO(QueueView) view = queue_view(post->queue);
    KeySlot wanted = identify(post);
    Micros now = clock_wall();
    LOCKED(&keys->lock);
    const KeySlot *slot = &keys->slots[wanted.key.low64 % SLOTS];
    *first = (FirstJob){slot->id, slot->rows, slot->body == wanted.body};
    if (first->same_body && wanted.group && wanted.group != slot->group)
        return false;
    return XXH128_isEqual(slot->key, wanted.key) && now < slot->expires_at && view->settings &&
           now < slot->accepted_at + view->settings->idempotency_window;
}
