// Kernels for groups_test.cpp, which has a model of each. A kernel gives each work item a row of results.

#define ROW 64
#define ID ((int)get_global_linear_id())
#define LANE get_sub_group_local_id()
// With `only` set, one lane alone uses each result. An engine then likes to move the instruction into the branch.
#define GIVE(value) { const long result = (value); if (only < 0 || LANE == only) out[ID * ROW + column] = result; ++column; }
#define PARAMETERS global const int* in, global long* out, int only
#define START const int x = in[ID]; int column = 0;

void together(PARAMETERS) {
  START
  GIVE(get_sub_group_size()) GIVE(get_max_sub_group_size()) GIVE(get_num_sub_groups()) GIVE(get_sub_group_id()) GIVE(LANE)
  GIVE(sub_group_all(x > -45) != 0) GIVE(sub_group_any(x > 45) != 0) GIVE(sub_group_broadcast(x, 1))
  GIVE(sub_group_reduce_add(x)) GIVE(sub_group_reduce_min(x)) GIVE(sub_group_reduce_max((uint)x))
  GIVE(sub_group_reduce_min((ulong)x)) GIVE(sub_group_reduce_max((char)x)) GIVE(sub_group_reduce_add(x * 0.5f) * 2)
  GIVE(sub_group_reduce_min((double)x)) GIVE(sub_group_reduce_max((float)x))
  GIVE(sub_group_scan_inclusive_add((short)x)) GIVE(sub_group_scan_exclusive_add((long)x))
  GIVE(sub_group_scan_exclusive_min(x)) GIVE(sub_group_scan_inclusive_max((double)x))
  GIVE(sub_group_shuffle(x, (LANE * 3 + 1) % get_sub_group_size())) GIVE(sub_group_shuffle_xor((double)x, 1))
  GIVE(sub_group_shuffle_up(x, 2)) GIVE(sub_group_shuffle_down((long)x, 3))
  GIVE(intel_sub_group_shuffle((int3)(0, 0, x), 1).z) GIVE(intel_sub_group_shuffle_xor(x, 5))
  GIVE(intel_sub_group_shuffle_down(x, 100 + x, 3)) GIVE(intel_sub_group_shuffle_up(100 + x, x, 3))
  GIVE(get_sub_group_eq_mask().x) GIVE(get_sub_group_ge_mask().x) GIVE(get_sub_group_gt_mask().x)
  GIVE(get_sub_group_le_mask().x) GIVE(get_sub_group_lt_mask().x)
  GIVE(work_group_all(x > -50) != 0) GIVE(work_group_any(x == 7) != 0) GIVE(work_group_broadcast(x, 1, get_local_size(1) - 1))
  GIVE(work_group_reduce_add(x)) GIVE(work_group_reduce_min((float)x)) GIVE(work_group_scan_inclusive_max(x))
  GIVE(work_group_scan_exclusive_add((long)x))
}

void diverging(PARAMETERS) {
  START
  // Each round has other lanes, which must all be back together for the next round and after the loop.
  long sum = 0;
  for (int round = 0; round < (x & 3); ++round) {
    if ((x + round) % 3 == 0) continue;
    sum = sum * 1000 + sub_group_non_uniform_reduce_add(x);
  }
  GIVE(sum) GIVE(sub_group_reduce_add(1))
  if (x % 3 == 0) return;
  const uint4 odd = sub_group_ballot(x & 1);
  GIVE(sub_group_elect()) GIVE(sub_group_non_uniform_all(x % 3) != 0) GIVE(sub_group_non_uniform_any(x > 40) != 0)
  GIVE(sub_group_non_uniform_all_equal(x > -45) != 0) GIVE(sub_group_broadcast_first(x))
  GIVE(sub_group_non_uniform_broadcast(x, 0)) GIVE(odd.x) GIVE(sub_group_inverse_ballot(odd) != 0)
  GIVE(sub_group_ballot_bit_extract(odd, 1) != 0) GIVE(sub_group_ballot_bit_count(odd))
  GIVE(sub_group_ballot_inclusive_scan(odd)) GIVE(sub_group_ballot_exclusive_scan(odd))
  GIVE(sub_group_ballot_find_lsb(sub_group_ballot(1))) GIVE(sub_group_ballot_find_msb(sub_group_ballot(1)))
  GIVE(sub_group_non_uniform_reduce_mul((long)x)) GIVE(sub_group_non_uniform_reduce_mul(x < 0 ? -1.0f : 2.0f))
  GIVE(sub_group_non_uniform_scan_inclusive_min(x)) GIVE(sub_group_non_uniform_scan_exclusive_max((uint)x))
  GIVE(sub_group_non_uniform_reduce_and(x | 0x55)) GIVE(sub_group_non_uniform_scan_inclusive_or(x & 0x3c))
  GIVE(sub_group_non_uniform_scan_exclusive_xor(x)) GIVE(sub_group_non_uniform_reduce_logical_and(x > -45) != 0)
  GIVE(sub_group_non_uniform_reduce_logical_or(x > 45) != 0) GIVE(sub_group_non_uniform_reduce_logical_xor(x > 0) != 0)
  GIVE(sub_group_clustered_reduce_add(x, 4))
}

// These have no barrier, and are right only because a GPU runs a sub-group's lanes together.
void lock_step(PARAMETERS, volatile local int* own) {
  START
  const int size = get_sub_group_size(), lane = LANE;
  own += get_sub_group_id() * get_max_sub_group_size();
  own[lane] = x;
  GIVE(own[size - 1 - lane])
  for (int distance = 1; distance < size; distance *= 2) {
    if (lane >= distance) own[lane] += own[lane - distance];
  }
  GIVE(own[lane])
  own[lane] = 1;
  if (lane == 0) own[size - 1] = 5;
  for (int turn = 0; turn < size; ++turn) {
    if (lane == size - 1 - turn) own[0] = (own[0] * 3 + x) % 1000;
  }
  GIVE(own[0]) GIVE(own[size - 1])
}

#define KERNELS(attribute, size) \
  kernel attribute void together_##size(PARAMETERS) { together(in, out, only); } \
  kernel attribute void diverging_##size(PARAMETERS) { diverging(in, out, only); } \
  kernel attribute void lock_step_##size(PARAMETERS) { local int shared[128]; lock_step(in, out, only, shared); }
KERNELS(__attribute__((intel_reqd_sub_group_size(8))), 8)
KERNELS(__attribute__((intel_reqd_sub_group_size(16))), 16)
KERNELS(, 32)

// For groups of 32.
kernel __attribute__((intel_reqd_sub_group_size(16))) void copies(PARAMETERS) {
  local int shared[32];
  START
  event_t done = async_work_group_strided_copy(shared, in, 20, 3, 0);
  wait_group_events(1, &done);
  GIVE(shared[get_local_id(0) % 20])
  const uint2 two = intel_sub_group_block_read2((const global uint*)in + 4 * get_sub_group_id());
  GIVE((int)two.x) GIVE((int)two.y)
}

kernel void block_write(global uint* out) { intel_sub_group_block_write2(out, (uint2)(LANE, 100 + LANE)); }

// The test gives this instruction the opcodes that OpenCL C has no function for.
kernel void any_opcode(PARAMETERS) { START GIVE(work_group_scan_inclusive_add(x)) }
kernel void rotation(PARAMETERS) { START GIVE(sub_group_shuffle_down(x, 3)) }

// One sub-group. All its work items read the first number before any of them replaces it.
kernel void common_address(global int* row) {
  const int first = row[0];
  row[0] = first + 1;
  row[1 + LANE] = sub_group_broadcast(row[0], 31) * first;
}

// One sub-group. Each work item reads another's number before that is replaced.
kernel void reverse_in_place(global int* row) { row[LANE] = row[sub_group_shuffle(LANE, 31 - LANE)]; }
