// Frees its block from a static destructor that was registered before the layer was loaded.
#include "one_block.h"

namespace {

struct Owner {
  one_block block;
  ~Owner() { free_one_block(block); }
} owner;

}  // namespace

int main() { owner.block = allocate_one_block(); }
