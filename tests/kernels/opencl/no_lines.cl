kernel void shift(global int* data, global int* other) { other[get_global_id(0)] = data[get_global_id(0) + 1]; }
