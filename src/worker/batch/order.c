/* Merges lanes with waiting jobs, and keeps the set of held keys. */
#include "order.h"

#include <xxhash.h>

size_t order_merge(Arrivals lane, Arrivals waiting, Micros horizon, bool *from_lane)
{
    for (size_t in_lane = 0, in_waiting = 0;;) {
        bool has_lane = in_lane < lane.count, has_waiting = in_waiting < waiting.count;
        bool takes_lane =
            has_lane && (has_waiting ? lane.times[in_lane] < waiting.times[in_waiting] : !waiting.has_more);
        bool takes_waiting = has_waiting && (has_lane || !lane.has_more) && waiting.times[in_waiting] < horizon;
        if (!takes_lane && !takes_waiting)
            return in_lane + in_waiting;
        from_lane[in_lane + in_waiting] = takes_lane;
        (*(takes_lane ? &in_lane : &in_waiting))++;
    }
}

bool rank_is_before(Rank a, Rank b)
{
    return a.place != b.place ? a.place < b.place : a.first_row < b.first_row;
}

struct HeldKey {
    Uuid key;         /* empty in a free slot */
    Rank stored;      /* the first hold from earlier batches, or RANK_LAST */
    size_t held_from; /* as in HeldKeys, for the rows of this key */
};

/* The key's slot, or the free one where it belongs. */
static struct HeldKey *find_slot(const HeldKeys *held, const Uuid *key)
{
    for (size_t at = XXH3_64bits(key->text, strlen(key->text));; at++) {
        struct HeldKey *slot = &held->slots[at & (held->capacity - 1)];
        if (!*slot->key.text || strcmp(slot->key.text, key->text) == 0)
            return slot;
    }
}

static struct HeldKey *add_slot(HeldKeys *held, const Uuid *key)
{
    if (2 * held->count >= held->capacity) {
        HeldKeys old = *held;
        held->capacity = MAX(2 * old.capacity, 16);
        held->slots = memory_zeroed(held->capacity, sizeof *held->slots);
        for (size_t i = 0; i < old.capacity; i++)
            if (*old.slots[i].key.text)
                *find_slot(held, &old.slots[i].key) = old.slots[i];
        free(old.slots);
    }
    struct HeldKey *slot = find_slot(held, key);
    if (!*slot->key.text) {
        *slot = (struct HeldKey){*key, RANK_LAST};
        held->count++;
    }
    return slot;
}

void held_keys_add_stored(HeldKeys *held, const Hold *hold)
{
    struct HeldKey *slot = add_slot(held, &hold->key);
    Rank rank = {hold->place, hold->first_row};
    slot->stored = rank_is_before(rank, slot->stored) ? rank : slot->stored;
}

static bool is_behind(size_t held_from, size_t index)
{
    return held_from && index >= held_from;
}

void held_keys_add(HeldKeys *held, const Uuid *key, size_t index)
{
    struct HeldKey *slot = add_slot(held, key);
    slot->held_from = is_behind(slot->held_from, index) ? slot->held_from : index + 1;
    held->held_from = is_behind(held->held_from, index) ? held->held_from : index + 1;
}

bool held_keys_stop(const HeldKeys *held, const Uuid *key, Rank rank, size_t index)
{
    if (!held->count)
        return false;
    const struct HeldKey *slot = find_slot(held, key);
    bool is_every = strcmp(key->text, EVERY_KEY) == 0;
    if (is_behind(is_every ? held->held_from : find_slot(held, &(Uuid){EVERY_KEY})->held_from, index))
        return true;
    return *slot->key.text && (is_behind(slot->held_from, index) || rank_is_before(slot->stored, rank));
}

void held_keys_free(HeldKeys *held)
{
    free(held->slots);
}
