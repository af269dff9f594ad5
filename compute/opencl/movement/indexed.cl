// Gathers and scatters. The walk is over the dense side, and steps through the data and the
// indices. At each place, `depth` adjacent indices add their own steps through the data.

#define INDEXING_PARAMETERS                                                                    \
  Axes data_strides, global const int* POINTER(indices), int long_indices, Axes index_strides, \
      int depth, Axes indexed_extents, Axes indexed_strides, global int* POINTER(fault)
#define INDEXING                                                                        \
  data_strides, indices_buffer, indices_first_byte, long_indices, index_strides, depth, \
      indexed_extents, indexed_strides, fault_buffer, fault_first_byte

// Negative if an index is out of range.
INLINE int data_offset(Axes position, INDEXING_PARAMETERS) {
  BIND(indices); BIND(fault);
  const int first = offset_of(position, index_strides);
  int offset = offset_of(position, data_strides);
  bool inside = true;
  UNROLLED for (int k = 0; k < AXES; ++k) {
    if (k >= depth) continue;
    const long index = long_indices ? ((global const long*)indices)[first + k] : indices[first + k];
    const int extent = indexed_extents.at[k];
    inside = inside && index >= -extent && index < extent;
    if (inside) offset += (int)(index < 0 ? index + extent : index) * indexed_strides.at[k];
  }
  if (!inside) *fault = 1;
  return inside ? offset : -1;
}

INLINE UNIT unit_or_zero(global const UNIT* data, int offset) {
  if (offset < 0) return (UNIT)(0);
  return data[offset];
}

kernel void gather(global UNIT* POINTER(to), int count, Walk walk, global const UNIT* POINTER(data),
                   INDEXING_PARAMETERS) {
  BIND(to); BIND(data);
  WRITE_EACH(to, count, unit_or_zero(data, data_offset(position_of(walk, i), INDEXING)))
}

// ONNX leaves open which of several updates to one element is kept.
kernel void scatter(global UNIT* POINTER(data), int count, Walk walk,
                    global const UNIT* POINTER(updates), INDEXING_PARAMETERS) {
  BIND(data); BIND(updates);
  const int items = (count + BATCH - 1) / BATCH;
  if (get_global_id(0) >= items) return;
  for (uint i = get_global_id(0); i < count; i += items) {
    const int offset = data_offset(position_of(walk, i), INDEXING);
    if (offset >= 0) data[offset] = updates[i];
  }
}
