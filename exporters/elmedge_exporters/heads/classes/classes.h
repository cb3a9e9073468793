/* The name of a class in UTF-8, or "" for any other number, such as an error code. */
const char *${name}_class_name(int index);
