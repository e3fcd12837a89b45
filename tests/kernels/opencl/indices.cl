// Kernels for bounds_proof_test.cpp, which repeats each one's indices on the host.

#define KERNEL(name) kernel void name(global char* a, int n, int m)
#define I ((int)get_global_id(0))

KERNEL(guarded) { if (I < n && I >= m) a[I - m] = 1; }
KERNEL(either) { if (I > n || I <= m) return; a[I + 1] = 1; }
KERNEL(unsigned_guard) { const int i = I + m; if ((uint)i < (uint)n) a[i] = 1; }
KERNEL(rows) { for (int k = 0; k < n; ++k) a[I * m + k] = 1; }
KERNEL(until_equal) { int k = m; if (k < n) do a[k++] = 1; while (k != n); }
KERNEL(downwards) { for (int k = n; k > m; --k) a[k - 1] = 1; }
KERNEL(halving) { for (int k = n; k > 0; k >>= 1) a[I + k] = 1; }
KERNEL(two_counters) { for (int k = 0, j = m; k < n; ++k, j += 2) a[j] = 1; }
KERNEL(narrowed) { a[(uchar)(I + m) + (char)(n * 9)] = 1; }
KERNEL(wrapping) { a[(uint)I * 0x40000000U + (uint)m] = 1; }
KERNEL(divided) { if (m != 0) a[(I + n) / m + (I + n) % m] = 1; }
KERNEL(masked) { a[((I + m) & n) | (I << 1)] = 1; }
KERNEL(chosen) { int i = m; if (I & 1) i = n; a[i] = 1; }
KERNEL(of_group) { a[get_group_id(0) * get_local_size(0) + get_local_id(0) + get_global_size(0) - n] = 1; }
KERNEL(vector) { ((global char16*)a)[n & 1] = 1; }
