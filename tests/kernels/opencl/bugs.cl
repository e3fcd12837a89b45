// Planted bugs, marked as in ../sycl/bugs.cpp. Each kernel takes an array of 1000 and a second pointer.
kernel void read_past_end(global int* data, global int* other) {
  size_t i = get_global_id(0);
  int next = data[i + 1];  // BUG read_past_end
  other[i] = next;
}

kernel void write_past_end(global int* data, global int* other) {
  data[get_global_id(0) + 1] = 1;  // BUG write_past_end
}

kernel void far_past_end(global int* data, global int* other) {
  data[get_global_id(0) + 1000 + 16384] = 1;  // BUG far_past_end
}

kernel void vector_store(global int* data, global int* other) {
  if (get_global_id(0) == 0) vstore4((int4)(1), 0, data + 998);  // BUG vector_store
}

kernel void atomic_past_end(global int* data, global int* other) {
  atomic_inc(&data[get_global_id(0) + 1]);  // BUG atomic_past_end
}

kernel void read_after_free(global int* data, global int* freed) {
  size_t i = get_global_id(0);
  int value = freed[i];  // BUG read_after_free
  data[i] = value;
}

kernel void null_write(global int* data, global int* null) {
  null[get_global_id(0)] = 1;  // BUG null_write
}

// The array holds zeroes.
kernel void null_list(global int* data, global int* other) {
  global ulong* link = *(global ulong* global*)data;
  int length = 0;
  do {
    link = (global ulong*)link[1];  // BUG null_list
    ++length;
  } while (link != 0);
  other[get_global_id(0)] = length;
}

// It ends only when the host says so.
kernel void waits_after_fault(global int* data, volatile global int* flag) {
  data[1000] = 1;  // BUG waits_after_fault
  while (atomic_add(flag, 0) == 0) {
  }
}

// The array holds zeroes, and so does whatever is read past its end.
kernel void endless_search(global int* data, global int* other) {
  size_t i = 0;
  while (data[i] != 7) ++i;  // BUG endless_search
  other[0] = i;
}
