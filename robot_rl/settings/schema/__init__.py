"""Every config key with its type and range, as frozen dataclasses. The defaults are in configs/.

pydantic checks the types where settings enter the program (see `validation`). Code may then
derive settings outside those ranges with `dataclasses.replace`, such as a task with no cameras.
A string in an `Annotated` type is the key's line in --help.
"""
