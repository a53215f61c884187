# Nobody corrects the policy.
name: none
