-- Makes the judge of a job for fault_host: the job has given no wrong answer, and now works.
return function(job)
  return function(message, raised)
    assert(not raised or not (message:find "wrong answer" or message:find "attempt to"), message)
    local succeeded, problem = pcall(job)
    -- A GPU that fails to open stays missing in that Lua state.
    assert(succeeded or (problem:find "is not available" and message:find "is not available"), problem)
  end
end
