// Two idioms of the API: arrays fetched in two calls, and chains of extension structures.
#pragma once

#include <level_zero/ze_api.h>

#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace zemem {

// query(&count, items). Empty if it fails.
template <typename Item, typename Count = std::uint32_t, typename Query>
std::vector<Item> query_all(Query query, const Item& blank = {}) {
  Count count = 0;
  if (query(&count, nullptr) != ZE_RESULT_SUCCESS || count == 0) return {};
  std::vector<Item> items(count, blank);
  if (query(&count, items.data()) != ZE_RESULT_SUCCESS) return {};
  items.resize(count);
  return items;
}

// An array that the program may have left out.
template <typename Item>
std::span<const Item> span_of(const Item* items, std::uint32_t count) {
  return {items, items == nullptr ? 0 : count};
}

// Read as a number, since the type may be one that these headers do not know.
struct ChainNode {
  std::uint32_t type;
  const void* next;
};

inline ChainNode node_at(const void* structure) {
  ChainNode node{};
  std::memcpy(&node, structure, sizeof node);
  return node;
}

inline const void* find_in_chain(const void* first, std::uint32_t type) {
  while (first != nullptr && node_at(first).type != type) first = node_at(first).next;
  return first;
}

}  // namespace zemem
