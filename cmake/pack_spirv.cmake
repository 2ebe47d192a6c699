# cmake -DWORDS=FILE -DPACKED=FILE -P pack_spirv.cmake
# Turns glslang's list of words into a C++ string of under half the size. A word becomes one of these:
#   XX                  0x000000XX, if that is below 0xc0
#   cY XX               0x00000YXX
#   dY XX               0x000Y00XX, which is how most instructions begin
#   ff WW XX YY ZZ      0xWWXXYYZZ
file(READ "${WORDS}" text)
string(REGEX REPLACE "//[^\n]*|[\t\n ]" "" text "${text}")
string(REGEX REPLACE "0x000000([0-9ab].),?" "\\\\X\\1" text "${text}")
string(REGEX REPLACE "0x00000(.)(..),?" "\\\\Xc\\1\\\\X\\2" text "${text}")
string(REGEX REPLACE "0x000(.)00(..),?" "\\\\Xd\\1\\\\X\\2" text "${text}")
string(REGEX REPLACE "0x(..)(..)(..)(..),?" "\\\\Xff\\\\X\\1\\\\X\\2\\\\X\\3\\\\X\\4" text "${text}")
string(REPLACE "X" "x" text "${text}")
file(WRITE "${PACKED}" "\"${text}\"sv,\n")
