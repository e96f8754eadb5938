---@meta

---What extension.c gives a module's Lua.
---@class kpar.Extension
---@field fail fun(format: string, ...: any) raises an error at the script's line
---@field describe fun(value: any): string a short account of a value, for a message
---@field is_array fun(value: any): boolean whether it is a view or a formula
---@field options fun(given: any, ...: string): table checks a table of options, which may be nil, against their names
---@field library fun(module: string, name: string, package: string): table loads a module that needs a library
