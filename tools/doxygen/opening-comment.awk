# Turns the plain comment that opens a header into Doxygen's description of the file. The example in it is indented by
# three spaces, and becomes a code block.
function end_code() { if (in_code) print "/// @endcode"; in_code = 0 }

NR == 1 { print "/// @file"; in_opening = 1 }
in_opening && !/^\/\// { end_code(); in_opening = 0 }
!in_opening { print; next }

/^\/\/   / && (in_code || after_blank) {
  if (!in_code) print "/// @code"
  in_code = 1
  print "///" substr($0, 5)
  next
}
{
  after_blank = $0 == "//"
  if (!after_blank) end_code()
  print "/" $0
}
