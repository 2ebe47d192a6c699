// What every kernel has. Operand 0 is its result, and it reads up to seven more. Each has four outer axes
// and an axis of columns. A kernel defines OWN_PARAMETERS first, and numbers its own constants from 9.
#extension GL_EXT_control_flow_attributes : require

#include "codes.glsl"
#include "elements.glsl"

layout(local_size_x_id = 8) in;

layout(std140, binding = 0) uniform Parameters {
  // By operand, in elements.
  ivec4 offsets[2];
  ivec4 steps[2];
  ivec4 strides[8];
  ivec4 outer_size;
  int invocations;
  int columns;
  ivec2 unused;
  OWN_PARAMETERS
};

// Groups fill a second and a third dimension only because each dimension is limited.
int group_number() {
  const uvec3 id = gl_WorkGroupID;
  return int((id.z * gl_NumWorkGroups.y + id.y) * gl_NumWorkGroups.x + id.x);
}

int invocation_number() { return group_number() * int(gl_WorkGroupSize.x) + int(gl_LocalInvocationID.x); }

ivec4 position_in(ivec4 size, int number) {
  const uint rows = uint(number) / uint(size.w);
  const uint planes = rows / uint(size.z);
  const uint blocks = planes / uint(size.y);
  return ivec4(blocks, planes, rows, number) - ivec4(0, blocks, planes, rows) * size;
}

int offset_by(ivec4 position, ivec4 stride) {
  const ivec4 terms = position * stride;
  return terms.x + terms.y + terms.z + terms.w;
}

// Four neighbouring columns, of which those up to `last` exist.
struct Quad {
  ivec4 position;
  int column;
  int last;
};

Quad quad_at(ivec4 position, int column) { return Quad(position, column, min(columns - column, 4) - 1); }

Quad quad_numbered(int number, ivec4 size) {
  const int in_a_row = (columns + 3) >> 2;
  const int row = int(uint(number) / uint(in_a_row));
  return quad_at(position_in(size, row), (number - row * in_a_row) * 4);
}

// A function cannot take a buffer, so each operand gets functions of its own.
#define OPERAND(name, slot, access)                                                                          \
  layout(constant_id = slot) const uint name##_form = kAbsent;                                               \
  const uint name##_type = name##_form & 15u;                                                                \
  const uint name##_spacing = name##_form & 48u;                                                             \
  const bool has_##name = name##_type != kAbsent;                                                            \
  layout(std430, binding = slot + 1) access buffer name##_Words { uint name##_words[]; };                    \
  layout(std430, binding = slot + 1) access buffer name##_Quads { uvec4 name##_quads[]; };                   \
  int name##_step() { return name##_spacing == kAligned ? 1 : steps[slot / 4][slot % 4]; }                   \
  int name##_start() { return offsets[slot / 4][slot % 4]; }                                                 \
  int name##_row(ivec4 position) { return name##_start() + offset_by(position, strides[slot]); }             \
  int name##_at(Quad quad) { return name##_row(quad.position) + quad.column * name##_step(); }

#define INPUT(name, slot)                                                                                    \
  OPERAND(name, slot, readonly)                                                                              \
  uint name##_one(int at) {                                                                                  \
    if (name##_type == kCounting) return uint(at);                                                           \
    if (bits_of(name##_type) == 32) return name##_words[at];                                                 \
    return unpack_one(name##_type, name##_words[word_of(name##_type, at)], at);                              \
  }                                                                                                          \
  uvec2 name##_wide(int at) {                                                                                \
    if (is_wide(name##_type)) return uvec2(name##_words[2 * at], name##_words[2 * at + 1]);                  \
    return widened(name##_type, name##_one(at));                                                             \
  }                                                                                                          \
  uvec4 name##_aligned(int at) {                                                                             \
    if (bits_of(name##_type) == 32) return name##_quads[at >> 2];                                            \
    const int word = word_of(name##_type, at);                                                               \
    if (bits_of(name##_type) == 8) return unpack_four(name##_type, uvec2(name##_words[word]));               \
    return unpack_four(name##_type, uvec2(name##_words[word], name##_words[word + 1]));                      \
  }                                                                                                          \
  uvec4 name##_four(int at, int last) {                                                                      \
    if (!has_##name) return uvec4(0);                                                                        \
    if (name##_spacing == kAligned) return name##_aligned(at);                                               \
    if (name##_spacing == kRepeated) return uvec4(name##_one(at));                                           \
    uvec4 lanes;                                                                                             \
    [[unroll]] for (int i = 0; i < 4; ++i) lanes[i] = name##_one(at + min(i, last) * name##_step());         \
    return lanes;                                                                                            \
  }                                                                                                          \
  vec4 name##_floats(int at, int last) {                                                                     \
    if (is_float(name##_type) || !has_##name) return uintBitsToFloat(name##_four(at, last));                 \
    return as_floats(name##_type, name##_four(at, last));                                                    \
  }

#define WRITABLE
OPERAND(result, 0, WRITABLE)

void store_one(int at, uint value) {
  if (bits_of(result_type) == 32) {
    result_words[at] = value;
    return;
  }
  // Other invocations write the rest of the word.
  const int shift = shift_of(result_type, at);
  atomicAnd(result_words[word_of(result_type, at)], ~(mask_of(result_type) << shift));
  atomicOr(result_words[word_of(result_type, at)], stored_bits(result_type, uvec4(value)).x << shift);
}

void store_wide(int at, uvec2 value) {
  if (!is_wide(result_type)) {
    store_one(at, value.x);
    return;
  }
  result_words[2 * at] = value.x;
  result_words[2 * at + 1] = value.y;
}

void store_four(int at, int last, uvec4 values) {
  if (result_spacing != kAligned) {
    [[unroll]] for (int i = 0; i < 4; ++i) {
      if (i <= last) store_one(at + i * result_step(), values[i]);
    }
  } else if (bits_of(result_type) == 32) {
    result_quads[at >> 2] = values;
  } else if (bits_of(result_type) == 16) {
    const uvec4 bits = stored_bits(result_type, values);
    result_words[at >> 1] = bits.x | bits.y << 16;
    result_words[(at >> 1) + 1] = bits.z | bits.w << 16;
  } else {
    const uvec4 bits = stored_bits(result_type, values);
    result_words[at >> 2] = bits.x | bits.y << 8 | bits.z << 16 | bits.w << 24;
  }
}

void store_floats(int at, int last, vec4 values) { store_four(at, last, floatBitsToUint(values)); }
