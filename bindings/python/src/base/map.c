/* A hash table with linear probing. It is at most half full, and a key of 0 marks a free entry. */

#include "base.h"

int cup_map_copy(cup_map *copy, const cup_map *map) {
    *copy = *map;
    if (!map->capacity) return 0;
    copy->entries = malloc(map->capacity * sizeof(cup_entry));
    if (!copy->entries) return cup_no_memory();
    memcpy(copy->entries, map->entries, map->capacity * sizeof(cup_entry));
    return 0;
}

int cup_map_reserve(cup_map *map, size_t count) {
    enum { SMALLEST = 8 };
    if (2 * count <= map->capacity) return 0;
    cup_map larger = {NULL, SMALLEST, map->count};
    while (larger.capacity < 2 * count)
        larger.capacity *= 2;
    larger.entries = calloc(larger.capacity, sizeof(cup_entry));
    if (!larger.entries) return cup_no_memory();
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].key) *cup_map_entry(&larger, map->entries[i].key) = map->entries[i];
    free(map->entries);
    *map = larger;
    return 0;
}

int cup_map_set(cup_map *map, uint64_t key, void *value) {
    if (2 * map->count >= map->capacity && cup_map_reserve(map, map->count + 1) < 0) return -1;
    cup_entry *entry = cup_map_entry(map, key);
    if (!entry->key) map->count++;
    *entry = (cup_entry){key, value};
    return 0;
}

/* The entries behind the gap are put in again, so that a search does not stop short of them. */
void cup_map_remove(cup_map *map, uint64_t key) {
    cup_entry *entry = map->count ? cup_map_entry(map, key) : NULL;
    if (!entry || !entry->key) return;
    *entry = (cup_entry){0};
    map->count--;
    size_t mask = map->capacity - 1, gap = (size_t)(entry - map->entries);
    for (size_t at = (gap + 1) & mask; map->entries[at].key; at = (at + 1) & mask) {
        cup_entry moved = map->entries[at];
        map->entries[at] = (cup_entry){0};
        *cup_map_entry(map, moved.key) = moved;
    }
}
