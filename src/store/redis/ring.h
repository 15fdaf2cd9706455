/* A consistent-hash ring over named servers. Zero is empty. */
#pragma once

#include "util/vector.h"

#include <stdint.h>

typedef struct {
    uint64_t hash;
    void *owner;
} RingPoint;
typedef VECTOR(RingPoint) Ring;

/* Only the names decide the places, so processes agree whatever the order of their sections. */
void ring_add(Ring *ring, const char *name, void *owner);
/* Where the search for a key's owner begins. Those who stand in for it follow. The ring is not empty. */
size_t ring_find(const Ring *ring, uint64_t key);
void *ring_owner(const Ring *ring, size_t index);
