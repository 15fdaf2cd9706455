/*
 * Limits the rate of callers. A bucket is one number: the time at which it will be full again (the generic cell rate
 * algorithm). Buckets lie in a set-associative table. A new caller takes the place of the one that will be full
 * soonest, so a flood of new callers does not free those that are furthest past their limits.
 */
#include "auth/rate_limiter.h"

#include "util/system.h"

#include <xxhash.h>

enum { SETS = 16384, WAYS = 8 };

typedef struct {
    uint64_t key;
    double full_at; /* in microseconds, with fractions for rates past a million a second */
} Bucket;

struct RateLimiter {
    uint64_t seed; /* so that nobody can choose callers that share a set */
    pthread_mutex_t lock;
    Bucket buckets[SETS][WAYS]; /* under lock */
};

RateLimiter *rate_limiter_new(void)
{
    RateLimiter *limiter = NEW(RateLimiter);
    limiter->seed = system_random();
    pthread_mutex_init(&limiter->lock, NULL);
    return limiter;
}

void rate_limiter_free(RateLimiter *limiter)
{
    free(limiter);
}

static Bucket *bucket_of(RateLimiter *limiter, uint64_t key)
{
    Bucket *set = limiter->buckets[key % SETS], *fullest = set;
    for (Bucket *bucket = set; bucket < set + WAYS; bucket++) {
        if (bucket->key == key)
            return bucket;
        fullest = bucket->full_at < fullest->full_at ? bucket : fullest;
    }
    *fullest = (Bucket){key};
    return fullest;
}

Micros rate_limiter_take(RateLimiter *limiter, RateLimit limit, Span caller)
{
    /* The rate is part of the key, so that a reload with another rate starts afresh. */
    uint64_t key = XXH3_64bits_withSeed(&limit.rate, sizeof limit.rate, limiter->seed);
    key = XXH3_64bits_withSeed(caller.data, caller.size, XXH3_64bits_withSeed(limit.name, strlen(limit.name), key));
    const double interval = (double)limit.rate.period / (double)limit.rate.count;
    LOCKED(&limiter->lock);
    const double now = (double)clock_monotonic();
    Bucket *bucket = bucket_of(limiter, key);
    double debt = MAX(bucket->full_at - now, 0), wait = debt - (double)(limit.burst - 1) * interval;
    if (wait >= 1)
        return (Micros)wait;
    bucket->full_at = now + debt + interval;
    return 0;
}
