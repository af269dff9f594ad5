// One pass of a reduction, from [outer, extent, inner] to [outer, chunks, inner].
//
// `how` is the function. `first_step` is too in the first pass and `last_step` in the last; in other
// passes they are SUM, which does nothing to an element or a total. A result has `terms` elements.
kernel void reduce(Lines lines, global const X* restrict POINTER(input),
                   global Y* restrict POINTER(output), int how, int first_step, int last_step,
                   int terms) {
  BIND(input); BIND(output);
  local Summary exchange[GROUP_SIZE];
  const Share share = share_of_item(lines);
  Value total = identity(how);
  FOR_EACH_VALUE(share, total = combine(how, total, term(first_step, x, i)));
  total = combine_parts(how, total, lines, share, exchange);
  if (share.leads) {
    WRITE(summary_index(lines, share.line, get_group_id(1)), conclude(last_step, total, terms));
  }
}
