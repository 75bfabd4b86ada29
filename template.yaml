AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Nitless, a pull-request reviewer

# GitHub → HTTP API → ingress → events queue → control ⇄ table
#                                  ↑             ↓
#               dashboard, sweep, review  ←  work queue
#
# Settings and secrets are SSM parameters that `nitless setup` creates; see docs/operations.md.

Parameters:
  Architecture:
    Description: What the binaries were built for.
    Type: String
    AllowedValues: [x86_64, arm64]
    Default: x86_64
  Bedrock:
    Description: Whether the review function may call Bedrock's models, for AI_PROVIDER=bedrock.
    Type: String
    AllowedValues: ["true", "false"]
    Default: "false"
  Capacity:
    Description: How many reviews run at once. 4 when small, 20 when medium, 100 when large.
    Type: String
    AllowedValues: [small, medium, large]
    Default: small
  ReviewMemory:
    Description: Megabytes of memory for a review.
    Type: Number
    MinValue: 256
    MaxValue: 10240
    Default: 512
  ReviewStorage:
    Description: Megabytes of temporary storage for a review. Keep it above GITHUB_SNAPSHOT_MAX_MIB.
    Type: Number
    MinValue: 512
    MaxValue: 10240
    Default: 512
  LogRetentionDays:
    Description: How long logs are kept.
    Type: Number
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 180, 365]
    Default: 30
  AlarmEmail:
    Description: An address for the alarms. AWS sends it a link, which has to be followed once.
    Type: String
    Default: ""

# A new account may run only 10 functions at once, and can reserve none of them. The small caps and
# the sweep come to 7, which leaves ingress room to answer GitHub.
Mappings:
  Concurrency:
    small: { Control: 2, Review: 4 }
    medium: { Control: 10, Review: 20 }
    large: { Control: 50, Review: 100 }

Conditions:
  UsesBedrock: !Equals [!Ref Bedrock, "true"]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]

# AWS_SDK_UA_APP_ID puts each function's name on its requests, where an audit can see it.
Globals:
  Function:
    Runtime: provided.al2023
    Architectures: [!Ref Architecture]
    MemorySize: 256
    Environment:
      Variables:
        EVENTS_QUEUE_URL: !Ref EventsQueue
        STACK_NAME: !Ref AWS::StackName

Resources:
  # ---- State and queues

  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: pk, AttributeType: S }
        - { AttributeName: sk, AttributeType: S }
        - { AttributeName: due_pk, AttributeType: S }
        - { AttributeName: due_at, AttributeType: "N" }
      KeySchema:
        - { AttributeName: pk, KeyType: HASH }
        - { AttributeName: sk, KeyType: RANGE }
      GlobalSecondaryIndexes:
        - IndexName: due
          KeySchema:
            - { AttributeName: due_pk, KeyType: HASH }
            - { AttributeName: due_at, KeyType: RANGE }
          Projection: { ProjectionType: KEYS_ONLY }
      TimeToLiveSpecification: { AttributeName: expires_at, Enabled: true }
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }

  # Each queue hides a message for a little longer than its function can run. AWS advises six times
  # as long, to outlast throttling; the concurrency caps avoid that, and a long wait here would
  # hold up all of a pull request's events after one crash.
  EventsQueue:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true
      SqsManagedSseEnabled: true
      VisibilityTimeout: 150
      RedrivePolicy: { deadLetterTargetArn: !GetAtt EventsDeadLetters.Arn, maxReceiveCount: 10 }

  EventsDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      FifoQueue: true
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  WorkQueue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: 930
      RedrivePolicy: { deadLetterTargetArn: !GetAtt WorkDeadLetters.Arn, maxReceiveCount: 10 }

  WorkDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: true
      MessageRetentionPeriod: 1209600

  # ---- Alarms. docs/operations.md says what to do about each.

  Alarms:
    Type: AWS::SNS::Topic

  AlarmEmailSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: { TopicArn: !Ref Alarms, Protocol: email, Endpoint: !Ref AlarmEmail }

  EventsDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Control gave up on an event.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt EventsDeadLetters.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  WorkDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Review gave up on a piece of work.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt WorkDeadLetters.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  OverdueAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Pull requests have waited for control for more than ten minutes.
      Namespace: Nitless
      MetricName: Overdue
      Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  WorkBacklogAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A review has waited for a worker for more than an hour.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{ Name: QueueName, Value: !GetAtt WorkQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 3600
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  SweepAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The sweep has failed for ten minutes, so timers are not firing.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref Sweep }]
      Statistic: Sum
      Period: 600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 8
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  FailedReviewsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A review has failed.
      Namespace: Nitless
      MetricName: Reviews
      Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }, { Name: Outcome, Value: failed }]
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  BudgetAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Four fifths of the monthly budget are spent.
      Namespace: Nitless
      MetricName: BudgetUsed
      Dimensions: [{ Name: Stack, Value: !Ref AWS::StackName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 80
      TreatMissingData: ignore
      AlarmActions: [!Ref Alarms]

  # ---- The HTTP API. Plain resources, since MiniStack makes no route for an HttpApi event.

  Api:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Ref AWS::StackName
      ProtocolType: HTTP

  ApiStage:
    Type: AWS::ApiGatewayV2::Stage
    DependsOn: DashboardRoute
    Properties:
      ApiId: !Ref Api
      StageName: $default
      AutoDeploy: true
      # Anybody can ask for a page, and that must not take all of a new account's functions from ingress.
      RouteSettings:
        $default: { ThrottlingRateLimit: 10, ThrottlingBurstLimit: 20 }

  WebhookIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt Ingress.Arn
      PayloadFormatVersion: "2.0"

  WebhookRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: POST /webhook
      Target: !Sub integrations/${WebhookIntegration}

  GiteaWebhookRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: POST /webhook/gitea
      Target: !Sub integrations/${WebhookIntegration}

  WebhookPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Ingress
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*/POST/webhook*

  DashboardIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt Dashboard.Arn
      PayloadFormatVersion: "2.0"

  DashboardRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: $default
      Target: !Sub integrations/${DashboardIntegration}

  DashboardPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Dashboard
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  # ---- Ingress: holds the webhook secret

  Ingress:
    Type: AWS::Serverless::Function
    Properties:
      Description: Checks a webhook's signature and enqueues its event
      CodeUri: target/lambda/ingress
      Handler: ingress
      Timeout: 10
      Role: !GetAtt IngressRole.Arn
      LoggingConfig: { LogGroup: !Ref IngressLogs }
      Environment:
        Variables:
          AWS_SDK_UA_APP_ID: ingress
          SETTINGS_PATH: !Sub /${AWS::StackName}/ingress

  IngressLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /${AWS::StackName}/ingress
      RetentionInDays: !Ref LogRetentionDays

  # Permission to read an SSM folder reaches everything below it, so the folders are siblings.
  IngressRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }
      Policies:
        - PolicyName: ingress
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt IngressLogs.Arn
              - Effect: Allow
                Action: ssm:GetParametersByPath
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${AWS::StackName}/ingress
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt EventsQueue.Arn

  # ---- Control: holds the App's key

  Control:
    Type: AWS::Serverless::Function
    Properties:
      Description: Decides what a pull request needs, and writes to it
      CodeUri: target/lambda/worker
      Handler: control
      Timeout: 120
      # Control and review send each other messages, and Lambda cuts such a chain after about 16
      # hops. The bot counts attempts itself.
      RecursiveLoop: Allow
      Role: !GetAtt ControlRole.Arn
      LoggingConfig: { LogGroup: !Ref ControlLogs }
      Environment:
        Variables:
          AWS_SDK_UA_APP_ID: control
          SETTINGS_PATH: !Sub /${AWS::StackName}/control,/${AWS::StackName}/settings
          TABLE_NAME: !Ref Table
          WORK_QUEUE_URL: !Ref WorkQueue
      Events:
        Events:
          Type: SQS
          Properties:
            Queue: !GetAtt EventsQueue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig:
              MaximumConcurrency: !FindInMap [Concurrency, !Ref Capacity, Control]

  ControlLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /${AWS::StackName}/control
      RetentionInDays: !Ref LogRetentionDays

  ControlRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }
      Policies:
        - PolicyName: control
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ControlLogs.Arn
              - Effect: Allow
                Action: ssm:GetParametersByPath
                Resource:
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${AWS::StackName}/control
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${AWS::StackName}/settings
              - Effect: Allow
                Action:
                  [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes, sqs:ChangeMessageVisibility]
                Resource: !GetAtt EventsQueue.Arn
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt WorkQueue.Arn, !GetAtt EventsQueue.Arn]
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
                Resource: !GetAtt Table.Arn

  # ---- Review: holds the model's key

  Review:
    Type: AWS::Serverless::Function
    Properties:
      Description: Reviews one generation of a pull request, and saves the result
      CodeUri: target/lambda/worker
      Handler: review
      Timeout: 900
      MemorySize: !Ref ReviewMemory
      EphemeralStorage: { Size: !Ref ReviewStorage }
      RecursiveLoop: Allow
      Role: !GetAtt ReviewRole.Arn
      LoggingConfig: { LogGroup: !Ref ReviewLogs }
      Environment:
        Variables:
          AWS_SDK_UA_APP_ID: review
          SETTINGS_PATH: !Sub /${AWS::StackName}/review,/${AWS::StackName}/settings
          TABLE_NAME: !Ref Table
          WORK_QUEUE_URL: !Ref WorkQueue
      Events:
        Work:
          Type: SQS
          Properties:
            Queue: !GetAtt WorkQueue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig:
              MaximumConcurrency: !FindInMap [Concurrency, !Ref Capacity, Review]

  ReviewLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /${AWS::StackName}/review
      RetentionInDays: !Ref LogRetentionDays

  ReviewRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }
      Policies:
        - PolicyName: review
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ReviewLogs.Arn
              - Effect: Allow
                Action: ssm:GetParametersByPath
                Resource:
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${AWS::StackName}/review
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${AWS::StackName}/settings
              - Effect: Allow
                Action:
                  [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes, sqs:ChangeMessageVisibility]
                Resource: !GetAtt WorkQueue.Arn
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt EventsQueue.Arn
              # IAM can limit a role to some partitions, but not to some sort keys.
              - Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["pull#*", "repo#*", "history#*", model, "overrides#*"]
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["pull#*", "repo#*"]
              # Without due_pk and due_at, review cannot set a timer.
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["pull#*", "repo#*", "history#*", model, "probe#*"]
                  ForAllValues:StringEquals:
                    dynamodb:Attributes: [pk, sk, revision, body, expires_at]

  # An inference profile sends a call on to its model in any of several regions.
  ReviewBedrockPolicy:
    Type: AWS::IAM::Policy
    Condition: UsesBedrock
    Properties:
      PolicyName: bedrock
      Roles: [!Ref ReviewRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [bedrock:InvokeModel, bedrock:InvokeModelWithResponseStream]
            Resource:
              - !Sub arn:${AWS::Partition}:bedrock:*::foundation-model/*
              - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:inference-profile/*
              - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:application-inference-profile/*
              - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:provisioned-model/*
              - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:custom-model-deployment/*
              - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:imported-model/*
              - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:default-prompt-router/*
              - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:prompt-router/*
              - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:marketplace/model-endpoint/all-access
              - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:project/default
          # The ARN of an application inference profile does not name its model, so review asks for it.
          - Effect: Allow
            Action: bedrock:GetInferenceProfile
            Resource:
              - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:inference-profile/*
              - !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:application-inference-profile/*
          # Bedrock calls a model from its Marketplace on a SageMaker endpoint, as the caller.
          - Effect: Allow
            Action: [sagemaker:InvokeEndpoint, sagemaker:InvokeEndpointWithResponseStream]
            Resource: !Sub arn:${AWS::Partition}:sagemaker:*:${AWS::AccountId}:endpoint/*
            Condition:
              StringEquals: { aws:CalledViaLast: bedrock.amazonaws.com }

  # ---- Dashboard: holds the App's client secret, and is off without one

  Dashboard:
    Type: AWS::Serverless::Function
    Properties:
      Description: Shows the history, and takes what people decide on drafts
      CodeUri: target/lambda/dashboard
      Handler: dashboard
      Timeout: 29
      MemorySize: 512
      Role: !GetAtt DashboardRole.Arn
      LoggingConfig: { LogGroup: !Ref DashboardLogs }
      Environment:
        Variables:
          AWS_SDK_UA_APP_ID: dashboard
          SETTINGS_PATH: !Sub /${AWS::StackName}/dashboard,/${AWS::StackName}/settings
          TABLE_NAME: !Ref Table

  DashboardLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /${AWS::StackName}/dashboard
      RetentionInDays: !Ref LogRetentionDays

  DashboardRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }
      Policies:
        - PolicyName: dashboard
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt DashboardLogs.Arn
              - Effect: Allow
                Action: ssm:GetParametersByPath
                Resource:
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${AWS::StackName}/dashboard
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${AWS::StackName}/settings
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt EventsQueue.Arn
              - Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["session#*", "pull#*", "repo#*", "history#*", model]
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["pull#*", "repo#*", "history#*", "installation#*"]
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["session#*", "pull#*", "repo#*", "history#*"]
              - Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["session#*"]

  # ---- Sweep: holds no secret

  Sweep:
    Type: AWS::Serverless::Function
    Properties:
      Description: Wakes control for whatever is due
      CodeUri: target/lambda/worker
      Handler: sweep
      Timeout: 50
      # The next minute's sweep is the retry.
      EventInvokeConfig: { MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60 }
      Role: !GetAtt SweepRole.Arn
      LoggingConfig: { LogGroup: !Ref SweepLogs }
      Environment:
        Variables:
          AWS_SDK_UA_APP_ID: sweep
          TABLE_NAME: !Ref Table
      Events:
        EveryMinute:
          Type: Schedule
          Properties: { Schedule: rate(1 minute) }

  SweepLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /${AWS::StackName}/sweep
      RetentionInDays: !Ref LogRetentionDays

  SweepRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Action: sts:AssumeRole, Principal: { Service: lambda.amazonaws.com } }
      Policies:
        - PolicyName: sweep
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt SweepLogs.Arn
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt EventsQueue.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub ${Table.Arn}/index/due
              - Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt Table.Arn

  # ---- What `nitless --stack` finds the rest by

  Parts:
    Type: AWS::SSM::Parameter
    Properties:
      Name: !Sub /${AWS::StackName}/stack
      Type: String
      Value: !Sub >-
        {"url": "${Api.ApiEndpoint}", "table": "${Table}", "bedrock": ${Bedrock},
        "events_queue": "${EventsQueue}", "events_dead_letters": "${EventsDeadLetters}",
        "work_queue": "${WorkQueue}", "work_dead_letters": "${WorkDeadLetters}"}

Outputs:
  WebhookUrl:
    Description: The GitHub App's webhook URL; Gitea's has /gitea after it
    Value: !Sub ${Api.ApiEndpoint}/webhook
  DashboardUrl:
    Description: The dashboard, once `nitless setup --dashboard` has switched it on
    Value: !GetAtt Api.ApiEndpoint
  AlarmTopicArn:
    Description: The topic that the alarms go to, for subscriptions other than AlarmEmail
    Value: !Ref Alarms
  TableName:
    Description: The table, which stays when the stack is deleted
    Value: !Ref Table
