// The invocations that share a row: one alone, or a whole workgroup. Subgroups may have any size.

layout(constant_id = 9) const bool kSharesRows = false;

int team_size() { return kSharesRows ? int(gl_WorkGroupSize.x) : 1; }
int team_member() { return kSharesRows ? int(gl_LocalInvocationID.x) : 0; }
int team_row() { return kSharesRows ? group_number() : invocation_number(); }
bool team_has_row() { return team_row() * team_size() < invocations; }

bvec4 exists(int last) { return lessThanEqual(ivec4(0, 1, 2, 3), ivec4(last)); }

// NaN is the caller's affair in a minimum or a maximum.
float combined(uint op, float a, float b) {
  return op == kAdd ? a + b : op == kMul ? a * b : op == kMin ? min(a, b) : max(a, b);
}

shared float team_parts[gl_WorkGroupSize.x];

// Of all lanes of all members, for each of them.
float team_total(uint op, vec4 lanes) {
  float total = combined(op, combined(op, lanes.x, lanes.y), combined(op, lanes.z, lanes.w));
  if (!kSharesRows) return total;
#ifdef SUBGROUPS
  if (op == kAdd) total = subgroupAdd(total);
  else if (op == kMul) total = subgroupMul(total);
  else if (op == kMin) total = subgroupMin(total);
  else total = subgroupMax(total);
  if (subgroupElect()) team_parts[gl_SubgroupID] = total;
  barrier();
  total = team_parts[0];
  for (uint other = 1; other < gl_NumSubgroups; ++other) total = combined(op, total, team_parts[other]);
#else
  const int member = team_member();
  team_parts[member] = total;
  barrier();
  for (int reach = team_size() / 2; reach > 0; reach /= 2) {
    if (member < reach) team_parts[member] = combined(op, team_parts[member], team_parts[member + reach]);
    barrier();
  }
  total = team_parts[0];
#endif
  barrier();
  return total;
}

#define FOR_OWN_QUADS(column) for (int column = 4 * team_member(); column < columns; column += 4 * team_size())
