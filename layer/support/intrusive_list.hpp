// A doubly linked list whose links are in its items, so that adding and removing never allocate.
#pragma once

#include <cassert>

namespace zemem {

template <typename Item>
struct ListLinks {
  Item* next = nullptr;
  Item* previous = nullptr;
};

// `Links` is the member of Item that this list uses. The newest item comes first.
template <typename Item, ListLinks<Item> Item::*Links>
class IntrusiveList {
 public:
  bool empty() const { return first_ == nullptr; }
  Item* first() const { return first_; }
  Item* last() const { return last_; }
  static Item* after(const Item& item) { return (item.*Links).next; }

  void push_front(Item& item) {
    item.*Links = {first_, nullptr};
    (first_ != nullptr ? (first_->*Links).previous : last_) = &item;
    first_ = &item;
  }

  void remove(Item& item) {
    const auto [next, previous] = item.*Links;
    assert((previous != nullptr ? (previous->*Links).next : first_) == &item);
    (previous != nullptr ? (previous->*Links).next : first_) = next;
    (next != nullptr ? (next->*Links).previous : last_) = previous;
  }

  template <typename Matches>
  Item* find_if(Matches matches) const {
    Item* item = first_;
    while (item != nullptr && !matches(*item)) item = after(*item);
    return item;
  }

 private:
  Item* first_ = nullptr;
  Item* last_ = nullptr;
};

}  // namespace zemem
